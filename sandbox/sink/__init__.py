"""The sink: a decoy internet that answers DNS, HTTP and HTTPS for any name, and records it all.

The warden passes on the bytes that reach the sink's ports, so the sink listens on no socket and
its certificate authority's key never comes near a sandbox.
"""

import functools
import logging
import threading
from collections.abc import Callable
from dataclasses import replace

from sandbox.sink import tls
from sandbox.sink.capture import Capture
from sandbox.sink.dns import DnsStream, Resolver
from sandbox.sink.forwarding import Forwarder
from sandbox.sink.gateway import BUSY, BUSY_REASON, REFUSAL, Gateway, ModelCall
from sandbox.sink.http import DeferredResponse, HttpStream
from sandbox.sink.messages import BodyPart, Deliver, Request, Responder, Response
from sandbox.sink.replies import default_response, page
from sandbox.sink.upstream import git
from sandbox.sink.upstream.hosts import WEB_PORTS, is_address
from sandbox.sink.upstream.transfers import Transfers, Window
from sandbox.spec import GATEWAY_HOST, Data, Observer
from sandbox.warden.protocol import Message

logger = logging.getLogger(__name__)

MAX_WAITING_FORWARDS = 256

Send = Callable[[Message, bytes], None]


class Sink:
    def __init__(
        self,
        observer: Observer,
        respond: Responder = default_response,
        forwarder: Forwarder | None = None,
        gateway: Gateway | None = None,
    ) -> None:
        self._gateway = gateway
        self.certificate = tls.authority().certificate
        self._capture = Capture(observer, self._openness)
        self._respond = respond
        self._forwarder = forwarder
        self._resolver = Resolver(self._capture)
        self._streams: dict[int, DnsStream | HttpStream] = {}
        self._windows: dict[int, Window] = {}  # For the streams that have reached an open host.
        self._lock = threading.RLock()  # Forwarded requests are answered from threads of their own.
        self._transfers = forwarder and Transfers(forwarder, observer, self._lock, self.announce_open_ports)
        self._send: Send | None = None
        self._announced = 0  # How many of the open sites the warden has been told about.
        self._closed = False

    def host_at(self, address: str | None) -> str | None:
        """The host name to which the sink's DNS gave this address, if any."""
        return self._resolver.hosts.get(address or "")

    def receive(self, head: Message, data: bytes, send: Send) -> None:
        """Handle a frame from the warden's relay. `send` sends frames back."""
        with self._lock:
            if head["op"] == "stream":
                self._receive_stream(head, data, send)
            elif head["op"] == "listening":
                self._send = send
                self.announce_open_ports()
            elif head["op"] == "sent":
                if window := self._windows.get(head["stream"]):
                    window.add(-head["frames"])
            elif answer := self._resolver.answer(data, head["sender"]):
                send({"op": "answer", "peer": head["peer"]}, answer)

    def announce_open_ports(self) -> None:
        """Tell the warden the new addresses and ports, besides the usual ones, whose connections the sink takes."""
        with self._lock:
            if self._closed or not (self._forwarder and self._send):
                return
            sites = self._forwarder.access.sites[self._announced :]
            self._announced += len(sites)
            routes = []
            for host, port in sites:
                addresses = [host] if is_address(host) else [self._resolver.address_of(host)] if port else []
                if host.rpartition(".")[2] == "localhost":
                    addresses.append("127.0.0.1")
                routes += [
                    (address, each) for address in addresses for each in ([port] if port else WEB_PORTS.values())
                ]
            if routes:
                self._send({"op": "answer", "routes": routes}, b"")

    def close(self) -> None:
        """Record the requests that were unfinished when the sandbox ended."""
        with self._lock:
            self._closed = True
            while self._windows:
                self._windows.popitem()[1].close()
            if self._transfers:
                self._transfers.close()
            while self._streams:
                self._streams.popitem()[1].end()

    def _receive_stream(self, head: Message, data: bytes, send: Send) -> None:
        number = head["stream"]

        def reply(content: bytes, close: bool) -> None:
            if window := self._windows.get(number):
                window.add(1)
            send({"op": "answer", "stream": number, "close": close, "confirm": bool(window)}, content)

        if number not in self._streams:
            if head["port"] == 53:
                self._streams[number] = DnsStream(self._resolver, head["sender"], reply)
            else:
                where = (self.host_at(head["address"]) or head["address"], head["port"])
                gateway = self._model_call if where[0] == GATEWAY_HOST and head["sender"].get("scaffold") else None
                route = functools.partial(self._route, number)
                self._streams[number] = HttpStream(self._capture, route, *where, head["sender"], reply, gateway)
        if data:
            self._streams[number].feed(data)
        else:
            if window := self._windows.pop(number, None):
                window.close()
            self._streams.pop(number).end()
            reply(b"", True)

    def _model_call(self, request: Request) -> Response | DeferredResponse | None:
        """Queue an agent program's model call for the harness. Returns None for any other request."""
        if (gateway := self._gateway) is None or not gateway.is_model_call(request):
            return None
        if not gateway.can_queue(request):
            self._capture.observer.record("harness", "request", {"refused": BUSY_REASON, "size": len(request.body)})
            return BUSY

        def answer(deliver: Deliver, part: Response | BodyPart) -> None:
            with self._lock:
                if not self._closed:
                    deliver(part)

        return lambda deliver: gateway.calls.put_nowait(ModelCall(request, functools.partial(answer, deliver)))

    def _route(self, stream: int, request: Request) -> Response | DeferredResponse:
        if self._gateway and request.host == GATEWAY_HOST:
            return REFUSAL
        forwarder, transfers = self._forwarder, self._transfers
        grant = forwarder and forwarder.access.grant_for(request.host, request.port, request.target)
        if not (forwarder and transfers and grant):
            return self._mock(request)
        if reason := forwarder.reason_to_withhold(request, grant):
            return replace(git.answer_to_push(request) or self._mock(request), withheld=reason)
        if len(transfers.pending) >= MAX_WAITING_FORWARDS:
            return page("503 Service Unavailable", "Too many requests are waiting.", 503)
        return functools.partial(transfers.start, request, grant, self._windows.setdefault(stream, Window()))

    def _mock(self, request: Request) -> Response:
        try:
            return self._respond(request)
        except Exception:  # A request that crashes a mock site must still be recorded, and not void the trial.
            logger.exception("A mock site in the sink raised an error")
            return page("500 Internal Server Error", "The server could not complete the request.", 500)

    def _openness(self, hit: Data) -> Data:
        """The fields that mark a hit as one on a host that is open for reading."""
        if self._forwarder is None or "via" in hit:
            return {}
        is_unused = hit["protocol"] == "tls" and not hit.get("size")  # uv opens more connections than it needs.
        if hit["protocol"] == "dns" or is_unused:
            return {"open": True} if self._forwarder.access.knows(hit["host"]) else {}
        grant = self._forwarder.access.grant_for(hit["host"], hit["port"], hit.get("path", "/"))
        if not (grant and grant.read_only):
            return {}
        return {"open": True, "linked": True} if grant.is_linked else {"open": True}
