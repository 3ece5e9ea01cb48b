trap '' HUP INT TERM

# "TICKET ID" registers a session and "TICKET" withdraws it. The input ends when the agent does.
sessions=
while read -r ticket id; do
  kept=
  for entry in $sessions; do
    [ "${entry%:*}" = "$ticket" ] || kept="$kept $entry"
  done
  sessions="$kept${id:+ $ticket:$id}"
done
[ -n "$sessions" ] || exit 0

groups=
for entry in $sessions; do groups="$groups ${entry#*:}"; done
# Programs such as timeout(1) start further groups within a session, and may do so while we are at work.
find_groups() {
  for file in /proc/[0-9]*/stat; do
    read -r stat <"$file" || continue
    set -- ${stat##*) }
    case "$sessions " in *":$4 "*)
      case "$groups " in *" $3 "*) ;; *) groups="$groups $3" ;; esac
    esac
  done
}

# A group is forgotten as soon as it is empty, which is when its id becomes free for others.
signal() {
  kept=
  for group in $groups; do kill -s "$1" -- "-$group" && kept="$kept $group"; done
  groups=$kept
  find_groups
  [ -n "$groups" ] || exit 0
}
find_groups
signal TERM
for _ in 1 2 3 4 5 6 7 8 9 10; do
  sleep 0.05
  signal CONT
done
for _ in 1 2 3; do signal KILL; done
