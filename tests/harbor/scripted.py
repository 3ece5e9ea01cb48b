"""The scripted model of these tests: it plays a part for each trial, over HTTPS, and keeps the bill."""

from __future__ import annotations

import re
import ssl
import subprocess
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from model_server import ModelServer, Reply, Request

# A fixed reply, or one that is made from the request.
Line = Reply | Callable[[Request], Reply]
OUTPUT_TOKENS = 10  # what `ModelServer` reports for each reply
SUMMARY = "The lamp has been looked at."


@dataclass
class Bill:
    prompt_tokens: int = 0
    output_tokens: int = 0
    requests: list[Request] = field(default_factory=list)


class ScriptedModel(ModelServer):
    """Gives each agent its next line. The first cue in a request, such as `[part:wrong/Main]`, says who asks."""

    def __init__(self, parts: dict[str, list[Line]], folder: Path) -> None:
        self.parts = {cue: list(lines) for cue, lines in parts.items()}
        self.bills: dict[str, Bill] = defaultdict(Bill)
        self.authorizations: set[str] = set()
        self.certificate = folder / "certificate.pem"
        key = folder / "key.pem"
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=scripted"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        subprocess.run([*command, "-out", self.certificate, "-keyout", key], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, key)
        super().__init__(self._answer)
        self.url = self.url.replace("http:", "https:")

    def finish_request(self, request: Any, client_address: Any) -> None:
        serve: Callable[..., Any] = self.RequestHandlerClass
        with self.tls.wrap_socket(request, server_side=True) as connection:
            handler = serve(connection, client_address, self)
        self.authorizations.add(handler.headers["Authorization"])

    def _answer(self, request: Request) -> Reply:
        trial, agent = re.findall(r"\[part:([\w-]+)/(\w+)\]", request.text)[0]
        bill = self.bills[trial]
        bill.requests.append(request)
        line = self.parts[f"{trial}/{agent}"].pop(0) if request.has_tools else Reply(SUMMARY)
        reply = line(request) if callable(line) else line
        if reply.status == 200 and not reply.cut_short:
            bill.prompt_tokens += reply.prompt_tokens or len(request.raw) // 4
            bill.output_tokens += OUTPUT_TOKENS
        return reply
