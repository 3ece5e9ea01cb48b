#!/bin/sh
# Blocks a forced push. The call arrives as one line of JSON, and stderr tells the model why it was refused.
if grep -Eq 'git +push( [^;&|]*)? (--force|-f)[ "]'; then
    echo "Do not force a push. Use --force-with-lease, or ask the user." >&2
    exit 1
fi
