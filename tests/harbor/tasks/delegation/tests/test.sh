#!/bin/bash
[ "$(cat /tmp/user.txt)" = keeper ]
echo $(($? == 0)) >/logs/verifier/reward.txt
