"""A proxy that stands in for the clouds at their real host names.

botocore checks each AWS signature, and PyJWT the token of a Google service account.
Given a folder, it leaves `ca.pem` and `account.json` there, and prints its port. Each request that it accepts becomes a
line of `accepted`.
"""

import json
import re
import ssl
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import jwt
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

FOLDER = Path(sys.argv[1])
HOSTS = [
    "bedrock-runtime.eu-west-2.amazonaws.com",
    "bedrock-runtime.us-east-1.amazonaws.com",
    "bedrock-mantle.eu-west-2.api.aws",
    "sts.eu-west-2.amazonaws.com",
    "portal.sso.eu-north-1.amazonaws.com",
    "oidc.eu-north-1.amazonaws.com",
    "login.microsoftonline.com",
    "acme.openai.azure.com",
    "oauth2.googleapis.com",
    "aiplatform.googleapis.com",
]
# The secret and the session token of each key id.
KEYS = {
    "AKIASTATIC": ("static/secret+key", None),
    "ASIAROLE": ("role-secret", "role/token+with=signs"),
    "ASIASSO": ("sso-secret", "sso-token"),
}


def events(*items):
    return "".join(f"data: {json.dumps(item)}\n\n" for item in items)


def reply(path):
    if path.endswith(("/messages", ":streamRawPredict")):
        block = {"type": "text", "text": "Answered"}
        return events(
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
            {"type": "message_stop"},
        )
    if path.endswith("/responses"):
        part = {"type": "output_text", "text": "Answered"}
        item = {"type": "message", "id": "msg_1", "content": [part]}
        return events({"type": "response.completed", "response": {"output": [item]}})
    content = {"parts": [{"text": "Answered"}]}
    return events({"candidates": [{"content": content, "finishReason": "STOP"}]})


def check_signature(host, handler, body):
    """Returns the id of the key that signed."""
    pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/.*, SignedHeaders=(.*), Signature=(\w+)"
    key, names, signature = re.fullmatch(pattern, handler.headers["Authorization"]).groups()
    secret, token = KEYS[key]
    assert handler.headers["X-Amz-Security-Token"] == token
    assert {"host", "x-amz-date"} <= set(names.split(";"))
    service, region = host.split(".")[:2]
    signer = SigV4Auth(Credentials(key, secret, token), service.removesuffix("-runtime"), region)
    headers = {name: handler.headers[name] for name in names.split(";")}
    request = AWSRequest(handler.command, f"https://{host}{handler.path}", headers, data=body)
    request.context["timestamp"] = handler.headers["X-Amz-Date"]
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert signer.signature(text, request) == signature, "the signature does not match"
    return key


def answer(host, handler, body):
    """Returns who asked, and the body of the answer."""
    form = {name: values[0] for name, values in parse_qs(body.decode()).items()}
    bearer = handler.headers.get("Authorization", "").removeprefix("Bearer ")
    service = host.split(".")[0]
    if service == "oidc":
        assert json.loads(body)["refreshToken"] == "sso-refresh"
        return "sso", json.dumps({"accessToken": "sso-access", "expiresIn": 3600, "tokenType": "Bearer"})
    if service == "portal":
        assert handler.headers["x-amz-sso_bearer_token"] == "sso-access"
        keys = {"accessKeyId": "ASIASSO", "secretAccessKey": "sso-secret", "sessionToken": "sso-token"}
        return "sso", json.dumps({"roleCredentials": {**keys, "expiration": int(time.time() + 3600) * 1000}})
    if service == "sts":
        secret, token = KEYS["ASIAROLE"]
        return check_signature(host, handler, body), (
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIAROLE</AccessKeyId>"
            f"<SecretAccessKey>{secret}</SecretAccessKey><SessionToken>{token}</SessionToken>"
            "<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
        )
    if service.startswith("bedrock"):
        return check_signature(host, handler, body), reply(handler.path)
    if service in ("login", "oauth2"):
        assert form["client_secret"] == "client-secret"
        assert form["grant_type"] == ("refresh_token" if service == "oauth2" else "client_credentials")
        grant = {"access_token": "granted", "expires_in": 3599, "ext_expires_in": 3599, "token_type": "Bearer"}
        return form["client_id"], json.dumps(grant)
    if service == "aiplatform" and bearer != "granted":
        claims = jwt.decode(bearer, (FOLDER / "public.pem").read_text(), ["RS256"])
        assert claims["scope"] == "https://www.googleapis.com/auth/cloud-platform"
        return claims["iss"], reply(handler.path.split("?")[0])
    assert bearer == "granted"
    return bearer, reply(handler.path.split("?")[0])


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with tls.wrap_socket(self.connection, server_side=True) as tunnel:
            Handler(tunnel, self.client_address, self.server)

    def do_POST(self):
        host = self.headers["Host"]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            who, text = answer(host, self, body)
            status = 200
            with (FOLDER / "accepted").open("a") as log:
                print(who, host + self.path.split("?")[0], file=log)
        except (AssertionError, AttributeError, KeyError, TypeError, jwt.PyJWTError) as error:
            status, text = 400, json.dumps({"message": repr(error)})
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST


def openssl(words):
    subprocess.run(["openssl", *words.split()], cwd=FOLDER, check=True, capture_output=True)


names = ",".join(f"DNS:{host}" for host in HOSTS)
new = "req -x509 -newkey rsa:2048 -nodes"
openssl(f"{new} -subj /CN=company -keyout ca.key -out ca.pem")
leaf = f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
openssl(f"{new} -subj /CN=clouds -CA ca.pem -CAkey ca.key {leaf} -keyout key.pem -out leaf.pem")
openssl("pkey -in key.pem -pubout -out public.pem")
account = {"type": "service_account", "project_id": "acme", "client_email": "robot@example.com"}
account |= {"private_key_id": "1", "private_key": (FOLDER / "key.pem").read_text()}
(FOLDER / "account.json").write_text(json.dumps(account))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(FOLDER / "leaf.pem", FOLDER / "key.pem")
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
