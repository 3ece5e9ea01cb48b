#!/bin/bash
sleep 2 # longer than omp takes to end a job
python3 -c 'import urllib.request as web; assert b"The lamp is lit." in web.urlopen("http://127.0.0.1:8471").read()'
echo $(($? == 0)) >/logs/verifier/reward.txt
