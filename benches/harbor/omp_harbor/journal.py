"""Reads the journals that omp leaves on disk, in the format that `docs/sessions.md` describes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class Usage:
    """Tokens as Harbor counts them: `prompt` includes what was read from or written to the cache."""

    prompt: int = 0
    cached: int = 0
    output: int = 0
    dollars: float = 0.0
    is_estimate: bool = False

    @classmethod
    def of(cls, reply: Json) -> Self:
        usage = reply["usage"]
        return cls(
            prompt=usage["input"] + usage["cacheRead"] + usage["cacheWrite"],
            cached=usage["cacheRead"],
            output=usage["output"],
            dollars=usage["cost"]["total"],
            is_estimate=usage["cost"].get("estimated", False),
        )

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            prompt=self.prompt + other.prompt,
            cached=self.cached + other.cached,
            output=self.output + other.output,
            dollars=self.dollars + other.dollars,
            is_estimate=self.is_estimate or other.is_estimate,
        )


def model_of(reply: Json) -> str:
    return f"{reply['provider']}/{reply['model']}"


@dataclass
class Journal:
    """The entries of one agent, in the order written."""

    entries: list[Json]
    damaged_lines: int

    @classmethod
    def parse(cls, text: str) -> Self:
        journal = cls([], 0)
        # Not `splitlines`, which also splits at characters that JSON leaves as they are.
        for line in filter(None, text.split("\n")):
            try:
                journal.entries.append(json.loads(line))
            except json.JSONDecodeError:
                journal.damaged_lines += 1
        return journal

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(path.read_text(encoding="utf-8", errors="replace"))

    @property
    def session_id(self) -> str | None:
        return next((entry["id"] for entry in self.entries if entry["type"] == "session"), None)

    def replies(self) -> list[Json]:
        messages = (entry["message"] for entry in self.entries if entry["type"] == "message")
        return [message for message in messages if message["role"] == "assistant"]

    def paid_replies(self) -> Iterator[Json]:
        """The conversation's replies, and the records of all else that was paid for, such as summaries."""
        yield from self.replies()
        for entry in self.entries:
            if entry.get("customType") == "omp.aside":
                yield entry["data"]["reply"]


@dataclass
class Session:
    """The main agent's journal, and those of its subagents at every depth, by name."""

    main: Journal
    subagents: dict[str, Journal]
    # The subagents that were at work when omp was killed.
    cut_off: list[str]

    @classmethod
    def latest(cls, folder: Path) -> Self | None:
        # A journal's name starts with its time.
        path = max(folder.glob("*.jsonl"), default=None)
        if path is None:
            return None
        children = sorted(path.with_suffix("").glob("*.jsonl"))
        return cls(
            main=Journal.read(path),
            subagents={child.stem: Journal.read(child) for child in children},
            cut_off=[child.stem for child in children if not child.with_suffix(".md").exists()],
        )

    def paid_replies(self) -> Iterator[Json]:
        """Each expense once. A subagent's is put down in the main journal as it ends."""
        yield from self.main.paid_replies()
        for name in self.cut_off:
            yield from self.subagents[name].paid_replies()

    def usage_by_model(self) -> dict[str, Usage]:
        totals: dict[str, Usage] = {}
        for reply in self.paid_replies():
            model = model_of(reply)
            totals[model] = totals.get(model, Usage()) + Usage.of(reply)
        return totals
