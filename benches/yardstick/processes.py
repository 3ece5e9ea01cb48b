"""Everything this program has started, including daemons that detached themselves."""

from __future__ import annotations

import ctypes
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[int]:
    found, queue = [], [os.getpid()]
    while queue:
        with suppress(OSError):  # a process may end while it is being read
            for children in Path(f"/proc/{queue.pop()}").glob("task/*/children"):
                pids = [int(pid) for pid in children.read_text().split()]
                found += pids
                queue += pids
    return found


def _total(file: str, figure: Callable[[str], int]) -> int:
    total = 0
    for pid in descendants():
        with suppress(OSError):
            total += figure(Path(f"/proc/{pid}/{file}").read_text())
    return total


def cpu_seconds() -> float:
    ticks = _total("stat", lambda stat: sum(map(int, stat.rsplit(")", 1)[1].split()[11:15])))
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mb() -> float:
    return _total("statm", lambda statm: int(statm.split()[1])) * os.sysconf("SC_PAGE_SIZE") / 1e6


def end_descendants() -> None:
    for pid in descendants():
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
