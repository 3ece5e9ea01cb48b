#!/bin/bash
kill -0 "$(cat /app/pid)" &&
    ! ls -l /proc/[0-9]*/exe | grep /installed-agent/omp &&
    ! grep -r API_KEY= /installed-agent/state/
echo $(($? == 0)) >/logs/verifier/reward.txt
