"""A real HTTP server on loopback whose answers a test writes."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    params: dict
    """From the query string and from a form body."""
    headers: Message
    body: bytes
    target: str
    """The path with its query string."""

    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    body: object = ""
    """Text or bytes as they are; anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False
    hang: bool = False

    def content(self):
        if isinstance(self.body, bytes):
            return self.body
        return (self.body if isinstance(self.body, str) else json.dumps(self.body)).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        request = self.request_read()
        self.server.requests.append(request)
        answer = self.server.answer(request)
        response = answer if isinstance(answer, Response) else Response(answer)
        if response.hang:
            self.server.closing.wait()
            return
        content = response.content()
        headers = {"Content-Type": "application/json", "Content-Length": len(content), **response.headers}
        with suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if response.cut else content)

    do_POST = do_GET

    def request_read(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        form = body.decode() if "form-urlencoded" in self.headers.get("Content-Type", "") else ""
        return Request(
            self.command,
            url.path,
            dict(parse_qsl(url.query) + parse_qsl(form)),
            self.headers,
            body,
            self.path,
        )

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serve(answer, tls=None):
    """`answer(request)` gives a `Response`, or just a body. The server has `url` and `requests`."""
    server = Server(("127.0.0.1", 0), Handler)
    if tls:
        # A client that gives up before its handshake must not hold up the thread that accepts.
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.answer, server.requests, server.closing = answer, [], threading.Event()
    server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()
        server.server_close()
