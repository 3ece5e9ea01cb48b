"""The scripted work on which an agent is measured."""

from __future__ import annotations

import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from agents import Agent, environment, write
from model_server import Json, ModelServer, Reply, Request
from processes import cpu_seconds, end_descendants, memory_mb
from terminal import Terminal

Figures = dict[str, float]
LOOP_STEPS = 100
BILL_STEPS = 300
CACHE_READ = 0.1  # of the price of plain input
CACHE_WRITE = 1.25
SESSION_TURNS = 20_000
REPOSITORY_FILES = 50_000
SECTION = "## Step {0}\n\nThe `parser` keeps **state** for item {0}.\n\n- first\n- second\n\n```rust\nfn step_{0}(x: u32) -> u32 {{\n    x + {0}\n}}\n```\n\n"


@dataclass
class Bench:
    agent: Agent
    home: Path
    server: ModelServer
    scale: int  # how many times the usual size the work is
    peak_mb: float = 0  # of the latest run

    def answer(self, script: Callable[[Request], Reply]) -> None:
        self.server.requests.clear()
        self.server.script = lambda request: script(request) if request.has_tools else Reply("Title")

    @property
    def turns(self) -> list[Request]:
        return [request for request in self.server.requests if request.has_tools]

    def headless(self, *args: str) -> tuple[float, float]:
        """Wall milliseconds and peak MB of one run that must print the model's last word."""
        peak = self.home / "peak"
        command = ["/usr/bin/time", "-f%M", f"-o{peak}", *self.agent.command, *self.agent.headless, *args]
        start = time.perf_counter()
        done = subprocess.run(
            ["timeout", "900", *command], cwd=self.home / "project", env=environment(self.home),
            stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False,
        )
        wall = time.perf_counter() - start
        if "FINISHED" not in done.stdout:
            raise RuntimeError(f"exit {done.returncode}: {(done.stdout + done.stderr)[-300:]}")
        self.peak_mb = int(peak.read_text()) / 1000
        return wall * 1000, self.peak_mb

    def terminal(self) -> Terminal:
        return Terminal(self.agent.command, self.home / "project", environment(self.home))


def turn(bench: Bench) -> Figures:
    bench.answer(lambda _: Reply("FINISHED"))
    wall, peak = bench.headless("hello")
    return {"one headless turn, ms": wall, "its peak memory, MB": peak, "first request, KB": len(bench.turns[0].raw) / 1000}


def loop(bench: Bench) -> Figures:
    count = LOOP_STEPS * bench.scale
    steps = iter(range(count))

    def script(_: Request) -> Reply:
        step = next(steps, None)
        return Reply("FINISHED") if step is None else Reply(calls=[bench.agent.shell(f"echo ran-$((1000+{step})); seq 200")])

    bench.answer(script)
    bench.headless("work")
    turns = bench.turns
    if f"ran-{999 + count}" not in turns[-1].text:
        raise RuntimeError("the commands did not run")
    return {f"shell step in a loop of {count}, ms": (turns[-1].at - turns[0].at) * 1000 / count}


def records_command(step: int) -> str:
    """Prints about 1,000 tokens."""
    return f"seq -f 'step {step}: record %g was read and found to be in order' 80"


def bill(bench: Bench) -> Figures:
    """What a provider with a prefix cache that never expires would charge for the input of a long run."""
    count = BILL_STEPS * bench.scale
    steps = iter(range(count))

    def script(_: Request) -> Reply:
        step = next(steps, None)
        return Reply("FINISHED") if step is None else Reply(calls=[bench.agent.shell(records_command(step))])

    bench.answer(script)
    bench.headless("work")
    if f"step {count - 1}: record 80" not in bench.turns[-1].text:
        raise RuntimeError("the commands did not run")
    cached: set[int] = set()
    billed = 0.0
    for request in bench.server.requests:
        body = request.body
        prefix = 0
        for item in [body.get("tools"), body.get("instructions"), *(body.get("messages") or body["input"])]:
            text = json.dumps(item)
            prefix = hash((prefix, text))
            billed += len(text) / 4 * (CACHE_READ if prefix in cached else CACHE_WRITE)
            cached.add(prefix)
    return {f"input billed for {count} steps, K tokens": billed / 1000}


def write_long_session(path: Path, cwd: Path, turns: int) -> None:
    """About 55 MB for 20,000 turns, compacted once near its end."""
    stamp = "2026-01-01T00:00:00.000Z"
    cost = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "total"), 0)
    usage = {"input": 9, "output": 9, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 18, "cost": cost}
    entries: list[dict[str, object]] = []

    def add(**fields: object) -> None:
        parent = entries[-1]["id"] if entries else None
        entries.append({"type": "message", "id": f"{len(entries):08x}", "parentId": parent, "timestamp": stamp, **fields})

    for n in range(turns):
        if n == turns - 10:
            add(type="compaction", summary="EARLIER-WORK", firstKeptEntryId=entries[-2]["id"], tokensBefore=100_000)
        add(message={"role": "user", "content": [{"type": "text", "text": f"question {n}"}], "timestamp": 1})
        origin = {"api": "openai-completions", "provider": "mock", "model": "m", "usage": usage, "stopReason": "stop"}
        add(message={"role": "assistant", "content": [{"type": "text", "text": SECTION.format(n) * 14}], **origin, "timestamp": 1})
    header = {"type": "session", "version": 3, "id": "0123456789abcdef", "timestamp": stamp, "cwd": str(cwd)}
    write(path, "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in [header, *entries]))


def resume(bench: Bench) -> Figures:
    if not bench.agent.reads_omp_sessions:
        return {}
    session, turns = bench.home / "long.jsonl", SESSION_TURNS * bench.scale
    if not session.exists():
        write_long_session(session, bench.home / "project", turns)
    bench.answer(lambda _: Reply("FINISHED"))
    wall, peak = bench.headless("--resume", str(session), "go on")
    if not all(mark in bench.turns[0].text for mark in ("EARLIER-WORK", f"question {turns - 1}")):
        raise RuntimeError("the history did not reach the model")
    return {f"resume a {55 * bench.scale} MB session, ms": wall, "peak memory of that resume, MB": peak}


def start(bench: Bench) -> Figures:
    began = time.perf_counter()
    with bench.terminal() as terminal:
        terminal.wait_until_typing_shows()
        return {"launch to first key drawn, ms": (time.perf_counter() - began) * 1000}


def floor(bench: Bench) -> Figures:
    """What no agent could beat: the part of `start` that is this program's own forking and reading of the screen."""
    began = time.perf_counter()
    with Terminal(["cat"], bench.home, environment(bench.home), is_raw=True) as terminal:
        terminal.wait_until_typing_shows()
        return {"the same for cat, ms": (time.perf_counter() - began) * 1000}


def stream(bench: Bench) -> Figures:
    if bench.agent.name == "jcode":  # its welcome screen takes no prompt
        return {}
    text = "".join(SECTION.format(n) for n in range(800 * bench.scale)) + "FINISHED"
    asked = threading.Event()

    def script(_: Request) -> Reply:
        asked.set()
        return Reply(text, chunk_chars=20, chunk_delay=0.001)

    bench.answer(script)
    with bench.terminal() as terminal:
        terminal.wait_until_typing_shows()
        terminal.pump(3)
        terminal.clear_input()
        idle_mb, cpu = memory_mb(), cpu_seconds()
        terminal.submit("write")
        end = time.perf_counter() + 120 * bench.scale
        while not (asked.is_set() and b"FINISHED" in terminal.output[-200_000:]):
            if time.perf_counter() > end:
                raise TimeoutError(f"the reply never ended:\n{terminal.text}")
            terminal.pump(0.05, draw=False)
        spent, bench.peak_mb = (cpu_seconds() - cpu) * 1000, memory_mb()
        return {"idle TUI memory, MB": idle_mb, f"CPU to stream {100 * bench.scale} KB of Markdown, ms": spent}


def repository(bench: Bench) -> Figures:
    """One turn that searches every file and changes one, so that it takes checkpoints too."""
    project, files = bench.home / "project", REPOSITORY_FILES * bench.scale
    calls: list[tuple[str, Json | str]] = [("glob", {"path": "**/*-7.rs"}), ("grep", {"pattern": f"wick_{files - 1}\\b"})]
    calls.append(bench.agent.shell("date +%N >changed"))
    bench.answer(lambda request: Reply("FINISHED") if f"let wick_{files - 1};" in request.text else Reply(calls=calls))
    if not (project / "src").exists():
        with (bench.home / ".omp/agent/config.yml").open("a") as config:
            config.write("undo:\n  maxMegabytes: 8192\n")  # half a million files do not fit in the default
        for n in range(files):
            write(project / f"src/area-{n // 1000}/part-{n // 10}/lamp-{n % 10}.rs", f"let wick_{n};\n")
        time.sleep(3)  # a file that is very new is copied each time
        bench.headless("work")
    return {f"a turn in a repository of {files:,} files, ms": bench.headless("work")[0]}


MEASURES = {measure.__name__: measure for measure in (turn, loop, bill, resume, start, floor, stream)}


@contextmanager
def bench_for(agent: Agent, scale: int = 1) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        write(home / "project/README.md", "# demo\n")
        subprocess.run(["git", "init", "-q"], cwd=home / "project", check=True)
        bench = Bench(agent, home, ModelServer(lambda _: Reply()), scale)
        agent.configure(home, bench.server.url)
        turn(bench)  # first-run set-up is not what is measured
        yield bench
        bench.server.shutdown()
        end_descendants()
