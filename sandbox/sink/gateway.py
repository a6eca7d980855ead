"""The sink's end of the gateway: it hands an agent program's model calls to the harness."""

import queue
from dataclasses import dataclass, replace

from sandbox.sink.messages import Deliver, Request, Response, json_response
from sandbox.spec import GATEWAY_HOST

BASE_URL = f"http://{GATEWAY_HOST}/v1"

MAX_WAITING_CALLS, MAX_WAITING_BYTES = 32, 128 << 20


def error_response(status: int, message: str) -> Response:
    return json_response({"error": {"message": message, "type": "invalid_request_error"}}, status)


REFUSAL = error_response(403, "This gateway serves only model calls, and only to the agent program.")
BUSY_REASON = "Too many model calls are waiting. Try again shortly."
BUSY = replace(error_response(429, BUSY_REASON), headers=(("Retry-After", "1"),))


@dataclass(frozen=True)
class ModelCall:
    request: Request
    answer: Deliver


class Gateway:
    """The queue of model calls that wait for the harness. Any other request to the gateway is an ordinary sink hit."""

    def __init__(self) -> None:
        self.calls: queue.Queue[ModelCall] = queue.Queue(MAX_WAITING_CALLS)

    def can_queue(self, request: Request) -> bool:
        """Whether the queue has space. The sink is the only producer, so the answer holds until it adds the call."""
        with self.calls.mutex:
            waiting_bytes = sum(len(call.request.body) for call in self.calls.queue)
        return not self.calls.full() and waiting_bytes + len(request.body) <= MAX_WAITING_BYTES

    def is_model_call(self, request: Request) -> bool:
        """The harness answers every POST, so that it can say why it refuses one."""
        is_listing = (request.method, request.target, request.body) == ("GET", "/v1/models", b"")
        return request.host == GATEWAY_HOST and (request.method == "POST" or is_listing)
