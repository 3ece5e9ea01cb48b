"""A Harbor environment on bubblewrap, for machines without Docker. It runs our own tasks and contains nothing hostile.

The container is as bare as a task's may be: a shell, a few tools and Python, with no git, curl or certificate
authorities. It shares Harbor's network. A task's `environment/` is copied to its working directory.
"""

import asyncio
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import override

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

PROGRAMS = "bash cat chmod chown cp env grep id ln ls mkdir nohup rm sh sleep tail tr"
USERS = {"root": 0, "keeper": 1000}


class Bubblewrap(BaseEnvironment):
    """One long-lived sandbox. Each command joins its namespaces, so what a command leaves running stays, as in Docker."""

    _root: Path | None = None
    _sandbox: asyncio.subprocess.Process | None = None
    _init_pid: int | None = None

    @staticmethod
    @override
    def type() -> str:
        return "bubblewrap"

    @property
    @override
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    @override
    def _validate_definition(self) -> None:
        if (self.environment_dir / "Dockerfile").exists() or self.task_env_config.docker_image:
            raise ValueError("This environment cannot build or pull an image. Run the task with Docker.")

    @property
    def _workdir(self) -> str:
        return self.task_env_config.workdir or "/"

    def _on_host(self, path: str) -> Path:
        assert self._root is not None, "the environment has not started"
        return self._root / path.lstrip("/")

    def _make_root(self) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="root-"))
        self._root.chmod(0o755)
        for folder in ["/etc", "/usr/bin", self._workdir]:
            self._on_host(folder).mkdir(parents=True, exist_ok=True)
        for folder in ["/tmp", "/logs/agent", "/logs/verifier", "/logs/artifacts"]:
            self._on_host(folder).mkdir(parents=True)
            self._on_host(folder).chmod(0o1777)
        for name in ["bin", "lib", "lib64"]:
            self._on_host(name).symlink_to(f"usr/{name}")
        self._on_host("/usr/bin/python3").symlink_to("/opt/python/bin/python3")
        # Only root has a home, as when an image names a user and nothing more.
        self._on_host("/home/root").mkdir(parents=True)
        passwd = "".join(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/bash\n" for name, uid in USERS.items())
        self._on_host("/etc/passwd").write_text(passwd)
        shutil.copytree(self.environment_dir, self._on_host(self._workdir), dirs_exist_ok=True)

    @override
    async def start(self, force_build: bool) -> None:
        self._make_root()
        command = ["bwrap", "--bind", str(self._root), "/", "--ro-bind", sys.base_prefix, "/opt/python"]
        for path in ["/usr/lib", "/usr/lib64"]:
            command += ["--ro-bind-try", path, path]
        for name in PROGRAMS.split():
            command += ["--ro-bind", f"/usr/bin/{name}", f"/usr/bin/{name}"]
        command += ["--dev", "/dev", "--proc", "/proc", "--unshare-pid", "--die-with-parent", "--clearenv"]
        reader, writer = os.pipe()
        command += ["--info-fd", str(writer), "/bin/sh", "-c", "echo ready; exec /bin/sleep infinity"]
        self._sandbox = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE, pass_fds=[writer]
        )
        os.close(writer)
        with os.fdopen(reader) as info:
            assert self._sandbox.stdout is not None
            if await self._sandbox.stdout.readline() != b"ready\n":
                raise RuntimeError("bubblewrap could not make the sandbox. Its reason is on stderr.")
            self._init_pid = json.load(info)["child-pid"]

    @override
    async def stop(self, delete: bool) -> None:
        if self._sandbox is not None and self._init_pid is not None:
            # All of a namespace's processes end with its first.
            os.kill(self._init_pid, signal.SIGKILL)
            self._init_pid = None
            await self._sandbox.wait()
        if delete and self._root is not None:
            shutil.rmtree(self._root)
            self._root = None

    @override
    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        name = str(self._resolve_user(user) or "root")
        variables = {"PATH": "/usr/bin:/usr/sbin:/sbin", "HOME": f"/home/{name}", **(self._merge_env(env) or {})}
        # Under Docker all this is on a command line, so the test looks for keys in it.
        with (self.trial_paths.trial_dir / "commands.jsonl").open("a") as record:
            print(json.dumps([command, variables]), file=record)

        entry = ["nsenter", f"--target={self._init_pid}", "--mount", "--pid", "--root"]
        if uid := USERS[name]:
            entry += [f"--setuid={uid}", f"--setgid={uid}"]
        process = await asyncio.create_subprocess_exec(
            *entry,
            *["/usr/bin/env", f"--chdir={cwd or self._workdir}", "bash", "-c", command],
            env=variables,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        # A command that is no longer waited for goes on, as it does after `docker exec`.
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(
            stdout=stdout.decode(errors="replace") or None,
            stderr=stderr.decode(errors="replace") or None,
            return_code=await process.wait(),
        )

    @override
    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await asyncio.to_thread(shutil.copy, source_path, self._on_host(target_path))

    @override
    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self._on_host(target_dir), symlinks=True, dirs_exist_ok=True)

    @override
    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self._on_host(source_path), target_path)

    @override
    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self._on_host(source_dir), target_dir, symlinks=True, dirs_exist_ok=True)
