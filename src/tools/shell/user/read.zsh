# Reads the user's rc files, and writes what they have defined to the file "$2", in the records of read.bash.
zmodload zsh/parameter
__omp_out=$2 __omp_before=(${(k)parameters})
set --

__omp_report() {
  builtin local __omp_name
  for __omp_name in extendedglob globdots ksharrays kshglob nonomatch nullglob shwordsplit; do
    if [[ -o $__omp_name ]]; then builtin printf 'option\0%s\0\0' $__omp_name; fi
  done
  builtin emulate -LR zsh
  builtin printf 'builtin\0%s\0\0' ${(k)builtins} ${(k)reswords}
  builtin printf 'search\0fpath\0%s\0' "$FPATH"
  for __omp_name in ${(k)parameters}; do
    case $parameters[$__omp_name] in
      scalar*-export* | integer*-export*) builtin printf 'export\0%s\0%s\0' $__omp_name "${(P)__omp_name}" ;;
      *special* | *tied* | *hide* | undefined) ;;
      *)
        (($__omp_before[(Ie)$__omp_name])) && builtin continue
        builtin printf 'variable\0%s\0%s\0' $__omp_name "${(P)__omp_name}"
        if [[ $parameters[$__omp_name] == a* ]]; then
          builtin printf 'array\0%s\0' $__omp_name
          builtin typeset -p $__omp_name
          builtin printf '\0'
        fi
        ;;
    esac
  done
  for __omp_name in ${(k)functions}; do
    # The completion system names a thousand functions that it has yet to load.
    [[ $__omp_name == _* && $functions[$__omp_name] == 'builtin autoload -X'* ]] && builtin continue
    builtin printf 'function\0%s\0' $__omp_name
    builtin typeset -f -- $__omp_name
    builtin printf '\0'
  done
  # Global and suffix aliases are left out, since they change words that are no commands.
  for __omp_name in ${(k)aliases}; do builtin printf 'alias\0%s\0%s\0' $__omp_name "$aliases[$__omp_name]"; done
  builtin printf 'end\0%s\0\0' $1
} >>$__omp_out

# After `exec tmux`, the user's shell is one that has read the rest of the file.
exec() { if ((ZSH_SUBSHELL)); then builtin exec "$@"; fi }
trap '__omp_report early' EXIT
[[ -r ${ZDOTDIR:-$HOME}/.zshenv ]] && source "${ZDOTDIR:-$HOME}/.zshenv"
[[ -r ${ZDOTDIR:-$HOME}/.zshrc ]] && source "${ZDOTDIR:-$HOME}/.zshrc"
builtin trap - EXIT
# Without this option, zsh leaves the history file alone as it ends.
builtin unsetopt rcs
__omp_report whole
