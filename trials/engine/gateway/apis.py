"""The table of the APIs that the gateway relays. Each goes only to an endpoint that speaks the same one."""

from typing import NamedTuple

from trials.engine.gateway.replies.base import ReplyWriter
from trials.engine.gateway.replies.chat import ChatReply
from trials.engine.gateway.replies.messages import MessagesReply
from trials.engine.gateway.replies.responses import ResponsesReply
from trials.engine.gateway.requests.base import ProgramRequest, Refused
from trials.engine.gateway.requests.chat import ChatRequest
from trials.engine.gateway.requests.messages import MessagesRequest
from trials.engine.gateway.requests.responses import ResponsesRequest


class Api(NamedTuple):
    request: type[ProgramRequest]
    reply: type[ReplyWriter]

    @property
    def path(self) -> str:
        return f"/v1{self.request.dialect.path}"


RELAYED_APIS = {
    "chat": Api(ChatRequest, ChatReply),
    "responses": Api(ResponsesRequest, ResponsesReply),
    "messages": Api(MessagesRequest, MessagesReply),
}


def read_request(api: str, path: str, body: bytes) -> ProgramRequest:
    """Check a program's call against the harness's API. Raises Refused."""
    if path == RELAYED_APIS[api].path:
        return RELAYED_APIS[api].request(body)
    if other := next((name for name, each in RELAYED_APIS.items() if each.path == path), None):
        raise Refused(
            f"The program speaks the API `{other}`, but its harness has `{api}`, and the gateway does not translate. "
            f"Give the harness `--api {other}`, and use an endpoint that speaks it."
        )
    raise Refused(f"The gateway serves {RELAYED_APIS[api].path}, and not {path[:200]}.")
