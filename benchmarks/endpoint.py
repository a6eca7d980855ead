"""The scripted model that both tools call, over HTTP on loopback. It streams if the request asks."""

import json
import re
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# Requests are searched and not parsed, so that a long history costs the endpoint little.
_TURN = re.compile(rb'"role": ?"assistant"')
_STREAMS = re.compile(rb'"stream": ?true')
_OUTPUT = re.compile(rb'"content": ?"hi(?:\\n)?"')
_USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class Endpoint(ThreadingHTTPServer):
    """Answers each conversation with `steps` calls of `command`, and then a final message."""

    request_queue_size = 256

    def __init__(self, steps: int, command: str, pause: float, chunks: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.steps, self.command, self.pause = steps, command, pause
        self.chunks = chunks  # How many words come before each call, one in each chunk of a stream.
        self.before_call: Callable[[], None] = lambda: None
        self.echoes: list[int] = []  # For each finished conversation, how many `hi` outputs it contained.
        self.at_last_turn: list[None] = []  # A thread-safe count of the conversations that reached `may_finish`.
        self.may_start, self.may_finish = threading.Event(), threading.Event()
        self.may_start.set()
        self.may_finish.set()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A stopped trial hangs up.
            super().handle_error(request, client_address)

    def message_for(self, request: bytes) -> dict[str, Any]:
        self.may_start.wait()
        time.sleep(self.pause)
        if len(_TURN.findall(request)) < self.steps:
            self.before_call()
            function = {"name": "bash", "arguments": json.dumps({"command": self.command})}
            call = {"index": 0, "id": f"call_{secrets.token_hex(12)}", "type": "function", "function": function}
            return {"role": "assistant", "content": "Next" + " step" * self.chunks, "tool_calls": [call]}
        self.at_last_turn.append(None)
        self.may_finish.wait()
        self.echoes.append(len(_OUTPUT.findall(request)))
        return {"role": "assistant", "content": "Done."}


@contextmanager
def scripted(steps: int, command: str = "echo hi", pause: float = 0, chunks: int = 0) -> Iterator[Endpoint]:
    with Endpoint(steps, command, pause, chunks) as endpoint:
        threading.Thread(target=endpoint.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.may_start.set()
            endpoint.may_finish.set()
            endpoint.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Endpoint

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        message = self.server.message_for(request)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": "scripted"}
        if _STREAMS.search(request):
            *words, last = re.split("(?= )", message["content"])
            deltas = [*({"content": word} for word in words), message | {"content": last}]
            chunks: list[dict[str, Any]] = [
                *({"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
                {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
                {"choices": [], "usage": _USAGE},
            ]
            lines = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
            self._send("text/event-stream", "".join(f"data: {line}\n\n" for line in (*lines, "[DONE]")))
        else:
            whole = {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": _USAGE}
            self._send("application/json", json.dumps(head | {"object": "chat.completion"} | whole))

    def _send(self, kind: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_arguments: object) -> None:
        pass
