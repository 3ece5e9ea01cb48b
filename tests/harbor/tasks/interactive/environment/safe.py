"""Opens for whoever answers a sum that is new each time."""

import random
import sys
from pathlib import Path

if not sys.stdin.isatty():
    sys.exit("The safe needs a terminal.")
first = random.randrange(100, 1000)
second = random.randrange(100, 1000)
if input(f"What is {first} plus {second}? ") == str(first + second):
    Path("/app/open").touch()
