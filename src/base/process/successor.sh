trap '' HUP INT TERM
# Standard output is the reading end of what the detached processes write to.
exec 3<&1 >/dev/null

# Each line lists the processes that must end with the agent's session. The input ends when that does.
pids=
while read -r line; do pids=$line; done

# An id is forgotten as soon as its process is gone, which is when it becomes free for others.
signal() {
  kept=
  for pid in $pids; do kill -s "$1" "$pid" && kept="$kept $pid"; done
  pids=$kept
  [ -n "$pids" ] || exit 0
}
{
  signal TERM
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    sleep 0.05
    signal CONT
  done
  signal KILL
} 3<&- &

trap - TERM
exec cat <&3
