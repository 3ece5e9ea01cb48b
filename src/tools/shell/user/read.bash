# Reads the rc file "$1", and writes what it has defined to the file "$2". A record is a kind, a name and a value, each
# ended by NUL. The function is defined first, where the user's aliases cannot reach into it.
__omp_rc=$1 __omp_out=$2 __omp_before=" $(compgen -v) "
set --

__omp_report() {
  builtin set +eux
  builtin unset HISTFILE
  builtin local __omp_name IFS=$' \t\n'
  builtin set -f
  for __omp_name in $(builtin compgen -b -k); do builtin printf 'builtin\0%s\0\0' "$__omp_name"; done
  for __omp_name in $(builtin compgen -e); do builtin printf 'export\0%s\0%s\0' "$__omp_name" "${!__omp_name}"; done
  for __omp_name in $(builtin compgen -v); do
    [[ $__omp_before == *[[:space:]]"$__omp_name"[[:space:]]* ]] ||
      builtin printf 'variable\0%s\0%s\0' "$__omp_name" "${!__omp_name}"
  done
  for __omp_name in $(builtin compgen -A arrayvar); do
    builtin printf 'array\0%s\0' "$__omp_name"
    builtin declare -p "$__omp_name"
    builtin printf '\0'
  done
  for __omp_name in $(builtin compgen -A function); do
    builtin printf 'function\0%s\0' "$__omp_name"
    builtin declare -f -- "$__omp_name"
    builtin printf '\0'
  done
  for __omp_name in $(builtin compgen -a); do
    builtin printf 'quoted-alias\0%s\0' "$__omp_name"
    builtin alias -- "$__omp_name"
    builtin printf '\0'
  done
  if builtin shopt -q extglob; then builtin printf 'option\0extglob\0\0'; fi
  builtin printf 'end\0%s\0\0' "$1"
} >>"$__omp_out"

# After `exec tmux`, the user's shell is one that has read the rest of the file.
exec() { if ((BASH_SUBSHELL)); then builtin exec "$@"; fi; }
trap '__omp_report early' EXIT
# One line, which is parsed before there are aliases.
source "$__omp_rc"; builtin trap - EXIT; __omp_report whole; builtin exit
