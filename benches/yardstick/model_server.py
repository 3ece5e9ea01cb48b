"""A scripted model on loopback, speaking OpenAI Chat Completions and Responses over SSE."""

from __future__ import annotations

import itertools
import json
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
_ids = itertools.count(1)


@dataclass
class Request:
    path: str
    raw: bytes
    at: float

    @property
    def body(self) -> Json:
        body: Json = json.loads(self.raw)
        return body

    @property
    def text(self) -> str:
        """Every string in the request, unescaped, for substring checks."""
        return "\n".join(_strings(self.body))

    @property
    def has_tools(self) -> bool:
        """False for side requests such as titles and summaries."""
        return b'"tools":[{' in self.raw or b'"tools": [{' in self.raw


@dataclass
class Reply:
    text: str = ""
    calls: list[tuple[str, Json | str]] = field(default_factory=list)
    status: int = 200
    error: Json | None = None
    headers: dict[str, str] = field(default_factory=dict)
    chunk_chars: int = 4096
    chunk_delay: float = 0.0
    prompt_tokens: int | None = None
    cut_short: bool = False  # close the stream before the finish reason


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _pieces(reply: Reply) -> Iterator[str]:
    for start in range(0, len(reply.text), reply.chunk_chars):
        time.sleep(reply.chunk_delay)
        yield reply.text[start : start + reply.chunk_chars]


def _arguments(args: Json | str) -> str:
    return args if isinstance(args, str) else json.dumps(args)


def _chat_events(reply: Reply, tokens: int) -> Iterator[str]:
    def chunk(delta: Json, finish: str | None = None, **extra: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        event = {"id": "chat-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return f"data: {json.dumps({**event, 'choices': [choice], **extra})}\n\n"

    yield chunk({"role": "assistant"})
    for piece in _pieces(reply):
        yield chunk({"content": piece})
    for index, (name, args) in enumerate(reply.calls):
        function = {"name": name, "arguments": _arguments(args)}
        call = {"index": index, "id": f"call_{next(_ids)}", "type": "function", "function": function}
        yield chunk({"tool_calls": [call]})
    if not reply.cut_short:
        usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
        yield chunk({}, "tool_calls" if reply.calls else "stop", usage=usage)
        yield "data: [DONE]\n\n"


def _responses_events(reply: Reply, tokens: int) -> Iterator[str]:
    def event(kind: str, **fields: Any) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    response_id = f"resp_{next(_ids)}"
    output: list[Json] = []
    yield event("response.created", response={"id": response_id})
    if reply.text:
        item: Json = {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": []}
        yield event("response.output_item.added", output_index=0, item=item)
        for piece in _pieces(reply):
            yield event("response.output_text.delta", item_id=item["id"], output_index=0, content_index=0, delta=piece)
        output.append({**item, "content": [{"type": "output_text", "text": reply.text, "annotations": []}]})
        yield event("response.output_item.done", output_index=0, item=output[-1])
    for name, args in reply.calls:
        number = next(_ids)
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": name}
        yield event("response.output_item.added", output_index=len(output), item={**item, "arguments": ""})
        output.append({**item, "arguments": _arguments(args)})
        yield event("response.output_item.done", output_index=len(output) - 1, item=output[-1])
    if not reply.cut_short:
        usage = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
        yield event("response.completed", response={"id": response_id, "status": "completed", "output": output, "usage": usage})


class ModelServer(ThreadingHTTPServer):
    """Answers each request with `script(request)` and keeps the requests in order."""

    daemon_threads = True

    def __init__(self, script: Callable[[Request], Reply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up mid-stream is expected."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ModelServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send_json(404, {"error": {"message": "not found"}}, {})

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, raw, time.perf_counter())
        self.server.requests.append(request)
        reply = self.server.script(request)
        if reply.status != 200:
            return self._send_json(reply.status, {"error": reply.error or {"message": "scripted"}}, reply.headers)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        events = _responses_events if self.path.endswith("/responses") else _chat_events
        for event in events(reply, reply.prompt_tokens or len(raw) // 4):
            data = event.encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def _send_json(self, status: int, body: Json, headers: dict[str, str]) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": str(len(data)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
