"""An HTTP exchange, as the sites behind the sink see it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote


@dataclass(frozen=True)
class Request:
    scheme: str
    host: str
    method: str
    target: str  # The path with its query, as sent.
    headers: tuple[tuple[str, str], ...] = ()  # Names are in lower case.
    body: bytes = b""

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key == name), "")


@dataclass(frozen=True)
class Response:
    status: int = 200
    body: bytes = b""
    content_type: str = "text/plain; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


def json_response(value: object, status: int = 200) -> Response:
    return Response(status, json.dumps(value).encode() + b"\n", "application/json")


Responder = Callable[[Request], Response]
# Sends bytes back on a connection, and closes it afterwards if told to.
Reply = Callable[[bytes, bool], None]
