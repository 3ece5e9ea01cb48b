#!/bin/sh
# description: List the largest files under a folder, with their sizes in bytes.
# approval: read
# parameters:
#   properties:
#     folder: {type: string, default: .}
#     count: {type: integer, minimum: 1, default: 10}
set -e
cd -- "$OMP_ARG_FOLDER"
find . -name .git -prune -o -type f -exec wc -c {} + | grep ' \./' | sort -rn | head -n "$OMP_ARG_COUNT"
