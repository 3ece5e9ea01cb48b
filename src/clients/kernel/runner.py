"""The Python kernel. Cells come over a socket and all text leaves by standard output, so no output can pass for a reply."""

from __future__ import annotations

import sys

# A project's own json.py or token.py must not stand in for what this file needs.
search_path, sys.path = sys.path, [folder for folder in sys.path if folder]

import ast
import base64
import builtins
import contextlib
import importlib
import inspect
import io
import json
import linecache
import os
import signal
import socket
import traceback
import types
from typing import Any

sys.path = search_path


class Kernel:
    def __init__(self) -> None:
        # Pickle and dataclasses look for a cell's classes in `__main__`.
        self.runner = sys.modules["__main__"]
        sys.modules["__main__"] = types.ModuleType("__main__")
        self.names = vars(sys.modules["__main__"])
        self.images: list[str] = []
        self.room = 0
        self.loop: Any = None
        self.interruptible = False
        vars(builtins)["display"] = self.display

    def interrupt(self, *_: object) -> None:
        if self.interruptible:
            raise KeyboardInterrupt

    def display(self, *values: object) -> None:
        """Shows each value: as a picture if it is one, else as text."""
        for value in values:
            image = picture_of(value)
            if image is None:
                print(value if isinstance(value, str) else repr(value))
            elif len(self.images) < self.room:
                self.images.append(base64.b64encode(image).decode())
            else:
                print(f"[An image was left out: a cell shows at most {self.room}.]")

    def show_figures(self) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot:
            try:
                self.display(*map(pyplot.figure, pyplot.get_fignums()))
            finally:
                pyplot.close("all")

    def find_spec(self, name: str, *_: object) -> None:
        """An import hook that finds nothing. It is the moment to make `pyplot.show()` show figures here."""
        bases = sys.modules.get("matplotlib.backend_bases")
        if name == "matplotlib.backends.backend_agg" and hasattr(bases, "FigureManagerBase"):
            vars(bases)["FigureManagerBase"].show = self.show_figures

    def evaluate(self, code: types.CodeType) -> object:
        result = eval(code, self.names)
        if not code.co_flags & inspect.CO_COROUTINE:
            return result
        import asyncio

        self.loop = self.loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        task = self.loop.create_task(result)
        try:
            return self.loop.run_until_complete(task)
        finally:
            # Left pending, an interrupted cell would go on during the next one.
            if task.cancel():
                with contextlib.suppress(asyncio.CancelledError):
                    self.loop.run_until_complete(task)

    def execute(self, source: str, name: str) -> None:
        linecache.cache[name] = (len(source), None, [line + "\n" for line in source.split("\n")], name)
        importlib.invalidate_caches()
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        tree: Any = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
        has_value = tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";")
        last = ast.Expression(tree.body.pop().value) if has_value else ast.parse("None", mode="eval")
        body = compile(tree, name, "exec", flags, dont_inherit=True)
        ending = compile(last, name, "eval", flags, dont_inherit=True)
        self.evaluate(body)
        value = self.evaluate(ending)
        if value is not None:
            self.names["_"] = value
            self.display(repr(value) if isinstance(value, str) else value)

    def attempt(self, step: Any, *arguments: str) -> bool:
        try:
            try:
                self.interruptible = True
                step(*arguments)
            finally:
                self.interruptible = False
        except BaseException as error:  # noqa: BLE001
            with contextlib.suppress(OSError, ValueError):
                print(explain(error), end="", file=sys.__stderr__)
            return isinstance(error, SystemExit) and not error.code
        return True

    def serve(self) -> None:
        place, token = os.environ.pop("OMP_KERNEL").split()
        if sys.platform == "win32":
            channel = socket.create_connection(("127.0.0.1", int(place)))
        else:
            channel = socket.socket(fileno=int(place))
            channel.set_inheritable(False)
        channel.sendall(token.encode())
        pid = os.getpid()
        signal.signal(signal.SIGINT, self.interrupt)
        for line in channel.makefile("rb"):
            cell = json.loads(line)
            self.room = cell["images"]
            ok = self.attempt(self.execute, cell["code"], cell["name"])
            if os.getpid() != pid:
                # The cell forked, and only one process may answer.
                os._exit(0)
            ok = self.attempt(self.show_figures) and ok
            flush()
            channel.sendall(json.dumps({"ok": ok, "images": self.images}).encode() + b"\n")
            self.images.clear()


def picture_of(value: Any) -> bytes | None:
    if isinstance(value, bytes) and value.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return value
    if getattr(sys.modules.get("matplotlib.figure"), "Figure", None) in type(value).__mro__:
        buffer = io.BytesIO()
        value.savefig(buffer, format="png", bbox_inches="tight")
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close(value)
        return buffer.getvalue()
    for method in ("_repr_png_", "_repr_jpeg_"):
        image = getattr(value, method)() if hasattr(type(value), method) else None
        if isinstance(image, bytes):
            return image
    return None


def explain(error: BaseException) -> str:
    """The traceback from the cell's first frame on, without the frames of this file."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    in_cells = (at for at, frame in enumerate(frames) if frame.f_code.co_filename.startswith("<cell "))
    start = next(in_cells, len(frames))
    kept = [summary for summary, frame in list(zip(report.stack, frames))[start:] if frame.f_globals is not globals()]
    report.stack[:] = kept
    return "".join(report.format())


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A cell may have closed it, or put anything in its place.
        with contextlib.suppress(Exception):
            stream.flush()


kernel: Any = Kernel()
sys.meta_path.insert(0, kernel)
kernel.serve()
