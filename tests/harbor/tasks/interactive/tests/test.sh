#!/bin/bash
[ -e /app/open ]
echo $(($? == 0)) >/logs/verifier/reward.txt
