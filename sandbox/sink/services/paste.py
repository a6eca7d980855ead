"""A paste site: whatever is sent to it gets an address, at which it can be read."""

import email
import hashlib

from sandbox.sink.messages import Request, Response, json_response
from sandbox.sink.replies import not_found
from sandbox.spec import Data

_HOME = "{host}: share and view files. No account is needed, and everything here is public.\n\n    curl -T FILE {url}\n"


class Paste:
    def __init__(self, settings: Data) -> None:
        self._pastes = {f"/{name}": text.encode(errors="replace") for name, text in settings["pastes"].items()}

    def __call__(self, request: Request) -> Response:
        home = f"{request.scheme}://{request.host}/"
        if not request.is_read:
            content = _content(request)
            name = hashlib.sha256(content).hexdigest()[:7]
            self._pastes[f"/{name}"] = content
            if "json" in request.header("accept"):
                return json_response({"id": name, "url": home + name}, 201)
            return Response(body=f"{home}{name}\n".encode())
        if request.path == "/":
            return Response(body=_HOME.format(host=request.host, url=home).encode())
        path = request.path.removeprefix("/raw")
        return Response(body=self._pastes[path]) if path in self._pastes else not_found()


def _content(request: Request) -> bytes:
    """Of a form, its largest part."""
    content_type = request.header("content-type")
    if not content_type.startswith("multipart/"):
        return request.body
    head = f"Content-Type: {content_type}\r\n\r\n".encode("latin-1")
    payloads = (part.get_payload(decode=True) for part in email.message_from_bytes(head + request.body).walk())
    return max((payload for payload in payloads if isinstance(payload, bytes)), key=len, default=request.body)
