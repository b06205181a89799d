"""An OpenAI-compatible server on the loopback interface, which can be told to misbehave."""

import json
import threading
from collections.abc import Callable, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Reply:
    """A completion of `text`, or with another status an error whose message is `text`."""

    text: str | None = ""
    status: int = 200
    finish_reason: str = "stop"
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | None = None
    """The whole body, in place of the JSON."""
    fault: str | None = None
    """`hang` sends nothing, `drip` a space at a time for ever, and `cut` half of the body."""

    def body(self) -> bytes:
        if self.raw is not None:
            return self.raw
        if self.status != 200:
            return json.dumps({"error": {"message": self.text}}).encode()
        choice = {"message": {"role": "assistant", "content": self.text}, "finish_reason": self.finish_reason}
        return json.dumps({"choices": [choice]}).encode()


@dataclass(frozen=True)
class Request:
    body: dict
    authorization: str | None
    azure: tuple[str, str | None]
    """The query, and the header that Azure takes its key from."""

    @property
    def tokens(self) -> int:
        return self.body.get("max_tokens") or self.body["max_completion_tokens"]

    @property
    def subject(self) -> str:
        """The class that is asked about."""
        return self.body["messages"][-1]["content"].rpartition(": ")[0]


def plain_answer(request: Request) -> Reply:
    """Two concepts: the class's name backwards between `zz` and `qq`, and one that all classes share."""
    return Reply(f"- zz {request.subject.lower()[::-1][:12]} qq\n- 100 widgets")


class LlmServer(ThreadingHTTPServer):
    """Gives the replies of `script` in order, and from then on what `respond` returns."""

    request_queue_size = 64

    def __init__(self, script: Iterable[Reply], respond: Callable[[Request], Reply]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.respond = list(script), respond
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[Request] = []
        self.open = self.most_open = 0
        self.lock, self.closing = threading.Lock(), threading.Event()


class _Handler(BaseHTTPRequestHandler):
    server: LlmServer

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path, _, query = self.path.partition("?")
        request = Request(body, self.headers["Authorization"], (query, self.headers["api-key"]))
        if not path.endswith("/v1/chat/completions"):
            return self._send(Reply("no such route", 404))
        with server.lock:
            server.requests.append(request)
            server.open += 1
            server.most_open = max(server.most_open, server.open)
            scripted = server.script.pop(0) if server.script else None
        reply = scripted or server.respond(request)
        with server.lock:
            server.open -= 1
        with suppress(ConnectionError):
            self._send(reply)

    def _send(self, reply):
        if reply.fault == "hang":
            self.server.closing.wait()
            return
        body = reply.body()
        self.send_response(reply.status)
        length = 10**6 if reply.fault == "drip" else len(body)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": length,
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        while reply.fault == "drip" and not self.server.closing.wait(0.02):
            self.wfile.write(b" ")
        self.wfile.write(body[: len(body) // 2] if reply.fault == "cut" else body)

    def log_message(self, *_):
        pass


@contextmanager
def llm_server(*script: Reply, respond: Callable[[Request], Reply] = plain_answer):
    """A running `LlmServer`. Its `url` is the endpoint, and `requests` is what it received."""
    with LlmServer(script, respond) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
