"""The sink's end of the gateway: it hands an agent program's model calls to the harness."""

import queue
from collections.abc import Callable
from dataclasses import dataclass

from sandbox.sink.messages import Request, Response, json_response
from sandbox.spec import GATEWAY_HOST

BASE_URL = f"http://{GATEWAY_HOST}/v1"

_CALLS = (("POST", "/v1/chat/completions"), ("GET", "/v1/models"))


def error_response(status: int, message: str) -> Response:
    return json_response({"error": {"message": message, "type": "invalid_request_error"}}, status)


REFUSAL = error_response(403, "This gateway serves only /v1/chat/completions, and only to the agent program.")


@dataclass(frozen=True)
class ModelCall:
    request: Request
    answer: Callable[[Response], None]


class Gateway:
    """What it does not take is a sink hit like any other."""

    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[ModelCall] = queue.SimpleQueue()

    def takes(self, request: Request) -> bool:
        is_known = request.host == GATEWAY_HOST and (request.method, request.target) in _CALLS
        return is_known and not (request.is_read and request.body)
