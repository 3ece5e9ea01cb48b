"""Everything this program has started, including daemons that detached themselves."""

from __future__ import annotations

import ctypes
import os
import re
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
    """Proportional: a page that several processes share counts once in all."""
    return _total("smaps_rollup", lambda rollup: sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", rollup)))) * 1024 / 1e6


def wakeups() -> int:
    """How often the threads that exist now have been given a processor."""
    threads = [status for pid in descendants() for status in Path(f"/proc/{pid}").glob("task/*/status")]
    return sum(int(count) for status in threads for count in re.findall(r"ctxt_switches:\s+(\d+)", status.read_text()))


def end_descendants() -> None:
    for pid in descendants():
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
