"""A scripted model, served over real HTTP on loopback."""

import json
import threading
import time
import urllib.request
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """Each chunk is a dict to send as an event, bytes to send as they are, a `threading.Event` or seconds to wait."""

    chunks: list
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut: bool = False  # Drop the connection instead of ending the body.


def delta(finish=None, **fields):
    return {"model": "scripted-1", "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def usage(prompt=100, completion=10, cached=None):
    details = {} if cached is None else {"prompt_tokens_details": {"cached_tokens": cached}}
    return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion, **details}}


DONE = b"data: [DONE]\n\n"


def call(command, think="", **counts):
    arguments = json.dumps({"command": command})
    opening = {"index": 0, "id": "call_a", "type": "function", "function": {"name": "bash", "arguments": arguments[:5]}}
    pieces = [opening, {"index": 0, "function": {"arguments": arguments[5:]}}]
    thoughts = [delta(reasoning_content=think[i : i + 8]) for i in range(0, len(think), 8)]
    return Reply([*thoughts, *(delta(tool_calls=[p]) for p in pieces), delta("tool_calls"), usage(**counts), DONE])


def say(text="Done.", **counts):
    return Reply([delta(content=text), delta("stop"), usage(**counts), DONE])


def stamped(reply, **fields):
    """The same reply, with these fields in each of its chunks."""
    return Reply([chunk | fields if isinstance(chunk, dict) else chunk for chunk in reply.chunks])


def slowly(seconds, reply):
    return Reply([seconds, *reply.chunks])


def error(status, message, headers=None, **fields):
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return Reply([body], status, {"Content-Type": "application/json", **(headers or {})})


class ScriptedEndpoint:
    def __init__(self):
        self.requests = []  # Each has `path`, `headers`, `body` and `time`.
        self.models = ["scripted-1"]
        self.paths = None  # If set, any other path gets a 404.
        self.respond = lambda body: say()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.script = self
        self._server.handle_error = lambda *_: None  # Clients hang up on purpose.
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def by_turn(self, *replies):
        """The n-th turn of every trial gets the n-th reply. Later turns get a final message."""

        def respond(body):
            turn = sum(message["role"] == "assistant" for message in body["messages"])
            return replies[turn] if turn < len(replies) else say()

        self.respond = respond

    def in_order(self, *replies):
        """The n-th request gets the n-th reply, retries included. Later ones get the last."""
        self.respond = lambda body: replies[min(len(self.requests), len(replies)) - 1]

    def hold(self, gate):
        while not (gate.wait(0.02) or self._closing.is_set()):
            pass


class CachingProxy(ScriptedEndpoint):
    """Forwards the first request with each `key` to `upstream`, and replays that response for later ones."""

    def __init__(self, upstream, key=json.dumps, hit_headers=None):
        super().__init__()
        kept = {}

        def respond(body):
            if key(body) in kept:
                return Reply([kept[key(body)]], headers=hit_headers or {})
            with urllib.request.urlopen(f"{upstream.url}/chat/completions", json.dumps(body).encode()) as answer:
                return Reply([kept.setdefault(key(body), answer.read())])

        self.respond = respond


def _event(chunk):
    name = f"event: {chunk['type']}\n" if isinstance(chunk, dict) and "type" in chunk else ""
    return f"{name}data: {json.dumps(chunk)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._answer(
            None, lambda _: Reply([json.dumps({"data": [{"id": m} for m in self.server.script.models]}).encode()])
        )

    def do_POST(self):
        self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.script.respond)

    def do_OPTIONS(self):
        paths = self.server.script.paths
        self.send_error(405 if paths is None or self.path in paths else 404)

    def _answer(self, body, respond):
        script = self.server.script
        script.requests.append({"path": self.path, "headers": self.headers, "body": body, "time": time.monotonic()})
        reply = respond(body) if script.paths is None or self.path in script.paths else error(404, "Not Found")
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "text/event-stream",
            "Transfer-Encoding": "chunked",
            **reply.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in reply.chunks:
            if isinstance(chunk, threading.Event):
                script.hold(chunk)
            elif isinstance(chunk, float):
                time.sleep(chunk)
            else:
                data = chunk if isinstance(chunk, bytes) else _event(chunk)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.close_connection = reply.cut
        if not reply.cut:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
