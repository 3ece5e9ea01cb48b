# Runs a browser with our standard input and output as its debugging pipe, and removes its folder afterwards.
folder=$1
shift
exec 3<&0 4>&1 </dev/null >/dev/null
# Nothing of the profile is kept, so an orderly shutdown would only use up the time that is left for removing it.
trap 'trap "" TERM; kill -s KILL $!' TERM
"$@" &
exec 3<&- 4>&-
wait
trap '' TERM
wait
rm -rf -- "$folder"
# One of its helpers may have been writing still.
sleep 0.1
rm -rf -- "$folder"
