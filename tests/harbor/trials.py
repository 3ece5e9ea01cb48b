"""The trials: a task, what the model says in it, and how Harbor must judge it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from model_server import Json, Reply, Request
from scripted import Line


@dataclass
class Trial:
    name: str
    task: str
    lines: list[Line]
    reward: float | None
    error: str | None = None
    # Whether Harbor takes the reward as the agent's own doing.
    counts: bool = True
    subagents: dict[str, list[Line]] = field(default_factory=dict)
    # What goes before the task's own instruction.
    opening: str = ""


def call(tool: str, arguments: Json, prompt_tokens: int | None = None) -> Reply:
    return Reply(calls=[(tool, arguments)], prompt_tokens=prompt_tokens)


def bash(command: str) -> Reply:
    return call("bash", {"command": command})


def delegate(trial: str, *names: str) -> Reply:
    tasks = [{"name": name, "task": f"[part:{trial}/{name}] Do it."} for name in names]
    return call("task", {"context": "Be brief.", "tasks": tasks})


def failure(status: int, code: str, message: str) -> Reply:
    return Reply(status=status, error={"code": code, "message": message})


def answer_the_safe(request: Request) -> Reply:
    first, second = re.findall(r"What is (\d+) plus (\d+)\?", request.text)[-1]
    return call("use", {"tool": "jobs", "args": {"op": "send", "id": 1, "text": f"{int(first) + int(second)}\n"}})


DONE = Reply("Done.")
SOLVE = call("write", {"path": "sum.txt", "content": "42\n"})
RATE_LIMIT = failure(429, "rate_limit_exceeded", "Rate limit reached")
LOOK_FOR_KEYS = "env; cat /installed-agent/state/.env; cat /proc/[0-9]*/cmdline | tr '\\0' ' '"
KILL_ONCE_A_SUBAGENT_HAS_ENDED = """
    until grep -q omp.aside /logs/agent/sessions/*.jsonl; do sleep 0.1; done
    kill -KILL "$(cat /installed-agent/state/pid)"
"""

# These run on a built-in provider.
TRIALS = [
    Trial(
        "service",
        "service",
        [bash("nohup python3 -m http.server --bind 127.0.0.1 8471 >/dev/null 2>&1 &"), DONE],
        reward=1,
    ),
    Trial("interactive", "interactive", [call("bash", {"command": "python3 safe.py", "pty": True}), answer_the_safe, DONE], 1),
    Trial(
        "delegation",
        "delegation",
        [RATE_LIMIT, call("read", {"path": "/lamp.png"}), bash(LOOK_FOR_KEYS), delegate("delegation", "Foreman"), DONE],
        reward=1,
        subagents={"Foreman": [delegate("delegation", "Clerk"), DONE], "Clerk": [bash("id -un >/tmp/user.txt"), DONE]},
    ),
    Trial(
        "overtime",
        "overtime",
        [bash("nohup sleep 600 >/dev/null 2>&1 & echo $! >pid"), delegate("overtime", "Sleeper")],
        reward=1,
        error="AgentTimeoutError",
        subagents={"Sleeper": [bash("sleep 200")]},
    ),
    Trial(
        "killed",
        "answer",
        [delegate("killed", "Early", "Clerk")],
        reward=0,
        error="NonZeroAgentExitCodeError",
        subagents={"Early": [DONE], "Clerk": [bash(KILL_ONCE_A_SUBAGENT_HAS_ENDED)]},
    ),
    Trial("slash", "answer", [SOLVE, DONE], reward=1, opening="/review this. "),
    Trial("wrong", "answer", [call("write", {"path": "sum.txt", "content": "41\n"}), DONE], reward=0),
    Trial("removal", "answer", [bash("mkdir /srv && rm -r /srv && echo 42 >sum.txt"), DONE], reward=1),
    Trial("looping", "answer", [RATE_LIMIT, *[bash("echo rate limit")] * 10], 0, "NonZeroAgentExitCodeError"),
    Trial("refusal", "answer", [failure(400, "content_policy_violation", "No")], 0, "AgentSafetyRefusalError"),
    Trial("outage", "answer", [bash("ls"), *[failure(503, "", "Busy")] * 2], 0, "ApiOverloadedError", counts=False),
    Trial("bad-key", "answer", [failure(401, "invalid_api_key", "No")], None, "AgentAuthenticationError", counts=False),
]

# These run on a provider of models.yml, whose window the second reply fills.
LONG_WORK: list[Line] = [
    bash("python3 -c 'print(*range(8000))'"),
    call("read", {"path": "http://127.0.0.1:8472/"}, prompt_tokens=99_000),
    SOLVE,
    DONE,
]
COMPACTION = Trial("compaction", "answer", LONG_WORK, reward=1)
LONG_ERRAND = Trial("errand", "answer", [delegate("errand", "Clerk"), DONE], reward=1, subagents={"Clerk": LONG_WORK})
