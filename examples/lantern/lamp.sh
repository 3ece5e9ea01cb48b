#!/bin/sh
# lamp.sh MONTH: the minute at which to light the lamp.
awk -v month="$1" '$1 == month { print $2 + 10 }' "$(dirname "$0")/schedule/dusk.txt"
