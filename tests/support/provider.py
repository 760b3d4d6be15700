"""A provider on loopback that answers as a test tells it to."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.replies import Say

WIRES = {"completions": "chat", "systemone": "decisions"}


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def wire(self):
        last = self.path.partition("?")[0].rpartition("/")[2]
        return WIRES.get(last, last)

    @property
    def model(self):
        return self.body.get("model")

    @property
    def key(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ") or None

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class Provider(ThreadingHTTPServer):
    """Set `answer` to a reply, a list of them (the last repeats), or a function of the request."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.answer = Say()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def reply_to(self, request):
        self.requests.append(request)
        reply = self.answer
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply):
            reply = reply(request)
        return reply.render(request) if isinstance(reply, Say) else reply

    def seen(self, field):
        return [getattr(request, field) for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        sent = self.rfile.read(length)
        if len(sent) < length:  # the client was killed
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.reply_to(
            Seen(self.path, headers, json.loads(sent or "{}"), time.time())
        )
        self.send_response_only(reply.status)
        for name, value in {**reply.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for part in reply.parts:
            if isinstance(part, int | float):
                self.server.closing.wait(part)
            elif data := part.encode() if isinstance(part, str) else part:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.cut:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *_):
        pass
