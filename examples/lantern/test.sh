#!/bin/sh
[ "$(sh lamp.sh 1)" = 1010 ] && echo passed
