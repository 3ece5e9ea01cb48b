"""A program in a pseudo-terminal, with a model of its screen (needs `pip install pyte`)."""

from __future__ import annotations

import fcntl
import os
import pty
import select
import signal
import struct
import termios
import time
import tty
from pathlib import Path
from typing import Self

import pyte

ROWS, COLUMNS = 40, 120


class Terminal:
    def __init__(self, command: list[str], cwd: Path, env: dict[str, str], is_raw: bool = False) -> None:
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        self.output = bytearray()
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
            if is_raw:
                tty.setraw(0)
            os.chdir(cwd)
            os.execvpe(command[0], command, env)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.fd)

    def type(self, text: str) -> None:
        os.write(self.fd, text.encode())

    def submit(self, text: str) -> None:
        self.type(text)
        self.pump(0.5)  # an Enter inside a burst of keys can be taken for a paste
        self.type("\r")

    def pump(self, seconds: float, draw: bool = True) -> None:
        """Read output for a while, answering the queries that a real terminal answers."""
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0 and select.select([self.fd], [], [], left)[0]:
            data = os.read(self.fd, 1 << 20)
            self.output += data
            if draw:
                self._draw(data)
            self._answer(data)

    def _draw(self, data: bytes) -> None:
        try:
            self.stream.feed(data)
        except TypeError:  # a private sequence that pyte does not know
            self.stream = pyte.ByteStream(self.screen)

    def _answer(self, data: bytes) -> None:
        cursor = f"\x1b[{self.screen.cursor.y + 1};{self.screen.cursor.x + 1}R"
        answers = {
            b"\x1b[6n": cursor,
            b"\x1b]10;?": "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
            b"\x1b]11;?": "\x1b]11;rgb:0000/0000/0000\x1b\\",
            b"\x1b[c": "\x1b[?62;22c",
        }
        for query, answer in answers.items():
            if query in data:
                self.type(answer * data.count(query))

    @property
    def text(self) -> str:
        rows = (self.screen.buffer[y] for y in range(ROWS))
        return "\n".join("".join(row[x].data for x in range(COLUMNS)).rstrip() for row in rows)

    def wait_for(self, needle: str, seconds: float = 20) -> None:
        end = time.perf_counter() + seconds
        while needle not in self.text:
            if time.perf_counter() > end:
                raise TimeoutError(f"never showed {needle!r}:\n{self.text}")
            self.pump(0.002)

    def wait_until_typing_shows(self, seconds: float = 60) -> None:
        """Return once the program itself, with the terminal's echo off, draws a typed key."""
        end = time.perf_counter() + seconds
        typed_at = 0.0
        while "þ" not in self.text:
            now = time.perf_counter()
            if now > end:
                raise TimeoutError(f"never took a key:\n{self.text}")
            if now - typed_at > 0.02 and not termios.tcgetattr(self.fd)[3] & termios.ECHO:
                self.type("þ")
                typed_at = now
            self.pump(0.001)

    def clear_input(self) -> None:
        self.pump(0.5)
        self.type("\x15")
        self.pump(0.2)
