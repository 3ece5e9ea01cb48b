"""A scripted model on loopback that speaks Anthropic's Messages, with a cache that expires and a bill."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from model_server import Json

# As multiples of the price of plain input.
READ = 0.1
WRITE = {"5m": 1.25, "1h": 2.0}
SECONDS = {"5m": 300, "1h": 3600}
LOOKBACK = 20  # blocks before a marker in which an earlier entry is found


@dataclass
class Prefix:
    """A prompt up to the end of one of its blocks."""

    key: int
    tokens: int
    ttl: str | None  # of the block's marker


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _prefixes(body: Json) -> Iterator[Prefix]:
    blocks = [*body.get("tools", []), *_blocks(body.get("system", []))]
    blocks += [block for message in body["messages"] for block in _blocks(message["content"])]
    key = hash(json.dumps([body.get("thinking"), body.get("tool_choice")]))
    tokens = 0
    for block in blocks:
        text = json.dumps({name: value for name, value in block.items() if name != "cache_control"})
        key = hash((key, text))
        tokens += len(text) // 4
        yield Prefix(key, tokens, block["cache_control"].get("ttl", "5m") if "cache_control" in block else None)


class CachingServer(ThreadingHTTPServer):
    """Answers with the block that `script` gives. A request for at most one token is a refresh, and skips it."""

    daemon_threads = True

    def __init__(self, script: Callable[[], Json], now: Callable[[], float]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.now = now
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.expiries: dict[int, float] = {}
        self.billed = 0.0  # tokens at the price of plain input
        self.refreshes = 0
        self.last_request_at = 0.0
        self.busy = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def charge(self, body: Json) -> Json:
        """Returns the usage. An entry's lifetime runs from the start of the last request that used it."""
        now = self.last_request_at = self.now()
        prefixes = list(_prefixes(body))
        marked = [index for index, prefix in enumerate(prefixes) if prefix.ttl]
        read = 0
        written = 0
        for index in marked:
            ttl = prefixes[index].ttl or ""
            reachable = prefixes[max(0, index - LOOKBACK) : index + 1]
            hits = [prefix for prefix in reachable if self.expiries.get(prefix.key, 0) > now]
            read = max([read, *(hit.tokens for hit in hits)])
            written = prefixes[index].tokens - read
            for entry in hits[-1:]:
                self.expiries[entry.key] = now + SECONDS[ttl]
        for index in marked:
            self.expiries[prefixes[index].key] = now + SECONDS[prefixes[index].ttl or ""]
        plain = prefixes[-1].tokens - read - written
        self.billed += plain + read * READ + (written * WRITE[prefixes[marked[-1]].ttl or ""] if marked else 0)
        return {"input_tokens": plain, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}


def _events(message: Json, block: Json) -> Iterator[Json]:
    is_call = block["type"] == "tool_use"
    if is_call:
        start, delta = {**block, "input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    else:
        start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if is_call else "end_turn"}, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    server: CachingServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        with self.server.busy:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            usage = {**self.server.charge(body), "output_tokens": 0}
            is_refresh = body["max_tokens"] <= 1
            self.server.refreshes += is_refresh
            block = {"type": "text", "text": "."} if is_refresh else self.server.script()
            message = {"type": "message", "id": "msg_1", "role": "assistant", "model": body["model"], "content": [], "usage": usage}
            if body.get("stream"):
                text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message, block))
            else:
                text = json.dumps({**message, "stop_reason": "max_tokens"})
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if body.get("stream") else "application/json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())
