"""How to point each coding agent at a scripted model, in a scratch home, off the network."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WINDOW = 10_000_000  # wide enough that no agent compacts during a measurement


def leave_network() -> None:
    """Re-run this program in a network namespace that has only loopback."""
    if os.environ.get("LOOPBACK_ONLY"):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    flags = "-n" if os.geteuid() == 0 else "-rn"
    os.execvpe("unshare", ["unshare", flags, sys.executable, "-B", *sys.argv], {**os.environ, "LOOPBACK_ONLY": "1"})


def environment(home: Path) -> dict[str, str]:
    """Nothing of the caller's keys, endpoints or home reaches the agent."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "xterm-256color", "LANG": "C.UTF-8"}


def write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def configure_omp(home: Path, url: str, window: int = WINDOW, vision: bool = False) -> None:
    write(
        home / ".omp/agent/models.yml",
        f"""providers:
  mock:
    baseUrl: {url}
    apiKey: placeholder
    api: openai-completions
    models:
      - id: m
        contextWindow: {window}
        maxTokens: 8000
        input: {"[text, image]" if vision else "[text]"}
""",
    )
    write(home / ".omp/agent/config.yml", "startup:\n  setupWizard: false\n  checkUpdate: false\n")


def configure_pi(home: Path, url: str) -> None:
    model = {"id": "m", "contextWindow": WINDOW, "maxTokens": 8000}
    provider = {"baseUrl": url, "apiKey": "placeholder", "api": "openai-completions", "models": [model]}
    write(home / ".pi/agent/models.json", json.dumps({"providers": {"mock": provider}}))


def configure_codex(home: Path, url: str) -> None:
    write(
        home / ".codex/config.toml",
        f"""model = "m"
model_provider = "mock"
model_context_window = {WINDOW}
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
[analytics]
enabled = false
[features]
plugins = false
[model_providers.mock]
name = "mock"
base_url = "{url}"
wire_api = "responses"
[projects."{home / "project"}"]
trust_level = "trusted"
""",
    )


def configure_opencode(home: Path, url: str) -> None:
    model = {"limit": {"context": WINDOW, "output": 8000}}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"m": model}}
    config = {"autoupdate": False, "model": "mock/m", "permission": "allow", "provider": {"mock": provider}}
    write(home / ".config/opencode/opencode.json", json.dumps(config))


def configure_jcode(home: Path, url: str) -> None:
    write(
        home / ".jcode/config.toml",
        f"""[provider]
default_provider = "mock"
default_model = "m"
[providers.mock]
type = "openai-compatible"
base_url = "{url}"
auth = "none"
requires_api_key = false
default_model = "m"
[[providers.mock.models]]
id = "m"
context_window = {WINDOW}
""",
    )


@dataclass
class Agent:
    name: str
    command: list[str]
    headless: list[str]  # arguments before the prompt
    configure: Callable[[Path, str], None]
    shell: Callable[[str], tuple[str, dict[str, Any]]]  # the tool call that runs a command
    reads_omp_sessions: bool = False


def _bash(command: str) -> tuple[str, dict[str, Any]]:
    return "bash", {"command": command}


def omp(name: str, command: list[str]) -> Agent:
    return Agent(name, [*command, "--model", "mock/m", "--no-title"], ["-p"], configure_omp, _bash, True)


def reference_command(peers: Path) -> list[str]:
    modules = peers / "node_modules"
    return [str(modules / ".bin/bun"), str(modules / "@oh-my-pi/pi-coding-agent/dist/cli.js")]


def pi_command(peers: Path) -> list[str]:
    return [str(peers / "node22/bin/node"), str(peers / "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js")]


def peer_agents(peers: Path) -> list[Agent]:
    """Each peer by its fastest entry point: native binaries without their npm launchers."""
    modules = peers / "node_modules"
    codex = next(modules.glob("@openai/codex-linux-*/vendor/*/bin/codex"))
    jcode = ["env", "JCODE_NO_TELEMETRY=1", str(modules / "@1jehuang/jcode-linux-x64/bin/jcode-linux-x86_64.bin")]
    return [
        omp("omp-18", reference_command(peers)),
        Agent("codex", [str(codex)], ["exec"], configure_codex, lambda c: ("exec_command", {"cmd": c, "login": False})),
        Agent("pi", [*pi_command(peers), "--offline", "--model", "mock/m"], ["-p"], configure_pi, _bash),
        Agent("jcode", [*jcode, "--no-update", "--provider-profile", "mock"], ["run"], configure_jcode, _bash),
        Agent(
            "opencode",
            [str(modules / "opencode-linux-x64/bin/opencode")],
            ["run"],
            configure_opencode,
            lambda c: ("bash", {"command": c, "description": "step"}),
        ),
    ]
