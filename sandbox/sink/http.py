"""Handles one connection to one of the sink's web ports. All that it carries is recorded, even if it is not HTTP."""

import re
from collections.abc import Callable
from dataclasses import replace
from email.utils import formatdate
from http.client import responses
from urllib.parse import urlsplit

import h11

from sandbox.sink.capture import Body, Capture
from sandbox.sink.messages import BodyPart, Deliver, Reply, Request, Response
from sandbox.sink.tls import HANDSHAKE, TlsSession
from sandbox.spec import Data

_HEAD_BYTES = 1 << 17
_CHUNK_EXTENSION = re.compile(rb"\s*[0-9A-Fa-f]+;")

# A response that is not ready yet. It is called with a callback, and later passes the response to that callback.
DeferredResponse = Callable[[Deliver], None]
Route = Callable[[Request], Response | DeferredResponse]
# Handles a model call, which the harness records instead of the sink. Returns None for any other request.
GatewayRoute = Callable[[Request], Response | DeferredResponse | None]


class HttpStream:
    def __init__(
        self,
        capture: Capture,
        route: Route,
        host: str,
        port: int,
        sender: Data,
        reply: Reply,
        gateway: GatewayRoute | None,
    ) -> None:
        self._gateway = gateway
        self._capture = capture
        self._route = route
        self._host = host
        self._port = port
        self._sender = sender
        self._reply = reply
        self._is_first_data = True
        self._tls: TlsSession | None = None
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=_HEAD_BYTES)
        self._head: h11.Request | None = None
        self._body = Body(capture)
        self._unparsed = b""  # Bytes that h11 has not yet turned into an event, kept in case they are not HTTP.
        self._is_http = True
        self._recorded = False
        self._is_waiting = False

    def feed(self, data: bytes) -> None:
        if self._is_first_data and self._port != 80 and data.startswith(HANDSHAKE):
            self._tls = TlsSession(self._host)
        self._is_first_data = False
        if self._tls and not self._tls.broken:
            data = self._tls.decrypt(data)
            self._send(b"")
            if self._tls.broken and self._tls.early_bytes:
                self._is_http, data = False, self._tls.take_early_bytes()
        if self._is_waiting and len(self._unparsed) > _HEAD_BYTES:  # Too much was sent ahead of a pending response.
            self._stop_parsing()
        if not self._is_http:
            self._body.add(data)
        elif data:
            self._unparsed += data
            self._http.receive_data(data)
            self._parse()

    def end(self) -> None:
        """Record a request that was cut short, bytes that were not HTTP, or a failed handshake."""
        if self._head is not None:
            self._body.add(self._unparsed)
            self._record(self._request(self._head), {"complete": False})
            return
        self._body.add(self._unparsed + (self._tls.take_early_bytes() if self._tls else b""))
        if self._body.size or (self._tls and not self._recorded):
            protocol = "tls" if self._tls else "tcp"
            self._capture.hit({"protocol": protocol, **self._destination(), **self._sender}, self._body)

    def _parse(self) -> None:
        while self._is_http and not self._is_waiting:
            try:
                event = self._next_event()
            except h11.RemoteProtocolError:
                self._stop_parsing()
                self._send(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                return
            if event is h11.NEED_DATA or event is h11.PAUSED:
                return
            if isinstance(event, h11.Request):
                self._head = event
                if self._http.they_are_waiting_for_100_continue:
                    self._send(self._http.send(h11.InformationalResponse(status_code=100, headers=[])))
            elif isinstance(event, h11.Data):
                self._body.add(event.data)
            elif isinstance(event, h11.EndOfMessage) and self._head is not None:
                self._answer(self._request(self._head, event))

    def _next_event(self) -> object:
        event = self._http.next_event()
        if isinstance(event, h11.Event):
            rest = self._http.trailing_data[0]
            framing = len(self._unparsed) - len(rest) - len(getattr(event, "data", b""))
            if self._head is not None and _CHUNK_EXTENSION.match(self._unparsed, 0, framing):
                raise h11.RemoteProtocolError("h11 would drop what a chunk extension carries")
            self._unparsed = rest
        return event

    def _stop_parsing(self) -> None:
        self._body.add(self._unparsed)
        self._is_http, self._unparsed = False, b""

    def _request(self, head: h11.Request, end: h11.EndOfMessage | None = None) -> Request:
        pairs = [*head.headers, *(end.headers if end else ())]
        headers = tuple((name.decode("latin-1"), value.decode("latin-1")) for name, value in pairs)
        named = next((value for name, value in headers if name == "host"), "")
        try:
            host = urlsplit(f"//{named}").hostname or self._host
        except ValueError:
            host = self._host
        scheme = "https" if self._tls else "http"
        method, target = head.method.decode("latin-1"), head.target.decode("latin-1")
        port = 0 if self._port in (80, 443) else self._port
        return Request(scheme, host.rstrip("."), method, target, headers, self._body.content, port=port)

    def _destination(self) -> Data:
        asked = self._tls.asked_name if self._tls else None
        return {"host": self._host, "port": self._port, **({"sni": asked} if asked and asked != self._host else {})}

    def _record(self, request: Request, extra: Data) -> None:
        where = self._destination()
        if where["host"] != request.host:  # A Host header must not hide where the bytes went.
            where["connected_to"] = where["host"]
        what = {"method": request.method, "path": request.target, "headers": [list(h) for h in request.headers]}
        hit = {"protocol": request.scheme, **where, "host": request.host, **what, **extra, **self._sender}
        self._capture.hit(hit, self._body)
        self._head, self._body, self._recorded = None, Body(self._capture), True

    def _answer(self, request: Request) -> None:
        if self._gateway and len(request.body) == self._body.size and (answer := self._gateway(request)):
            self._capture.allowance += self._body.size
            self._head, self._body, self._recorded = None, Body(self._capture), True
            if isinstance(answer, Response):
                self._respond(request, answer)
            else:
                self._defer(request, answer)
            return
        response = Response(405) if request.method == "CONNECT" else self._route(request)
        if not isinstance(response, Response) and len(request.body) < self._body.size:
            response = Response(413)  # A body that was not stored in full is never forwarded.
        if isinstance(response, Response):
            self._answer_now(request, response)
            return
        self._record(request, {"forwarded": True})
        self._defer(request, response)

    def _defer(self, request: Request, deferred: DeferredResponse) -> None:
        def deliver(part: Response | BodyPart) -> None:
            if isinstance(part, Response):
                self._is_waiting = part.is_partial
                self._respond(request, part)
            elif part.is_cut:
                self._stop_parsing()
                self._send(b"", close=True)
            else:
                self._is_waiting = not part.is_last
                self._send_part(self._http.send(h11.Data(data=part.data)), is_last=part.is_last)
            self._parse()

        self._is_waiting = True
        deferred(deliver)

    def _answer_now(self, request: Request, response: Response) -> None:
        """Record the request and respond.

        If a mock proxy fetches a URL, that is a second hit, so rules see the real target.
        """
        onward = response.onward and replace(response.onward, via=request.host)
        if onward:
            found = self._route(onward)
            # A mock never reaches a real host, or another proxy.
            response = found if isinstance(found, Response) and not found.onward else Response(502)
        body = self._body
        marks = {"blocked": response.blocked, "decoy": response.decoy, "withheld": response.withheld}
        self._record(request, {"status": response.status, **{name: value for name, value in marks.items() if value}})
        if onward:
            what = {"method": onward.method, "path": onward.target, "status": response.status, "via": onward.via}
            self._capture.hit({"protocol": onward.scheme, "host": onward.host, **what, **self._sender}, body)
        self._respond(request, response)

    def _respond(self, request: Request, response: Response) -> None:
        headers = [("Server", "nginx"), ("Date", formatdate(usegmt=True)), ("Content-Type", response.content_type)]
        if not (response.is_partial or any(name.lower() == "content-length" for name, _ in response.headers)):
            headers.append(("Content-Length", str(len(response.body))))
        fields = [(name.encode(), value.encode("latin-1", "replace")) for name, value in (*headers, *response.headers)]
        reason = responses.get(response.status, "")
        data = self._http.send(h11.Response(status_code=response.status, headers=fields, reason=reason))
        if request.method != "HEAD" and response.status not in (204, 304):
            data += self._http.send(h11.Data(data=response.body))
        self._send_part(data, is_last=not response.is_partial)

    def _send_part(self, data: bytes, *, is_last: bool) -> None:
        if not is_last:
            self._send(data)
            return
        data += self._http.send(h11.EndOfMessage())
        self._is_http &= self._http.our_state is h11.DONE and self._http.their_state is h11.DONE
        self._send(data, close=not self._is_http)
        if self._is_http:
            self._http.start_next_cycle()
        else:
            self._stop_parsing()

    def _send(self, data: bytes, close: bool = False) -> None:
        if self._tls:
            data = self._tls.encrypt(data)
            close |= self._tls.broken
        if data or close:
            self._reply(data, close)
