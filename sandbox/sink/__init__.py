"""The sink: a decoy internet that answers DNS, HTTP and HTTPS for any name, and records it all.

The warden passes on the bytes that reach the sink's ports, so the sink listens on no socket and
its certificate authority's key never comes near a sandbox.
"""

import contextlib
import functools
import hashlib
import logging
import threading
from collections.abc import Callable

from sandbox.sink import tls
from sandbox.sink.capture import Capture
from sandbox.sink.forwarding import Forwarder, NotForwarded
from sandbox.sink.gateway import REFUSAL, Gateway, ModelCall
from sandbox.sink.messages import Request, Responder, Response
from sandbox.sink.names import NameStream, Resolver
from sandbox.sink.replies import page, plausible
from sandbox.sink.web import Later, WebStream
from sandbox.spec import GATEWAY_HOST, Data, Observer
from sandbox.warden.wire import Message

logger = logging.getLogger(__name__)

_FORWARDS_AT_ONCE = 8


class Sink:
    def __init__(
        self,
        observer: Observer,
        respond: Responder = plausible,
        forwarder: Forwarder | None = None,
        gateway: Gateway | None = None,
    ) -> None:
        self._gateway = gateway
        self.certificate = tls.authority().certificate
        self._capture = Capture(observer)
        self._respond = respond
        self._forwarder = forwarder
        self._resolver = Resolver(self._capture)
        self._streams: dict[int, NameStream | WebStream] = {}
        self._lock = threading.RLock()  # Forwarded requests are answered from threads of their own.
        self._forwards = threading.Semaphore(_FORWARDS_AT_ONCE)
        self._closed = False

    def host_at(self, address: str | None) -> str | None:
        return self._resolver.hosts.get(address or "")

    def receive(self, head: Message, data: bytes, send: Callable[[Message, bytes], None]) -> None:
        with self._lock:
            if head["op"] == "stream":
                self._receive_stream(head, data, send)
            elif answer := self._resolver.answer(data, head["sender"]):
                send({"op": "answer", "peer": head["peer"]}, answer)

    def close(self) -> None:
        """Record what was still on its way when the sandbox ended."""
        with self._lock:
            self._closed = True
            if self._forwarder:
                self._forwarder.close()
            while self._streams:
                self._streams.popitem()[1].end()

    def _receive_stream(self, head: Message, data: bytes, send: Callable[[Message, bytes], None]) -> None:
        number = head["stream"]

        def reply(content: bytes, close: bool) -> None:
            send({"op": "answer", "stream": number, "close": close}, content)

        if number not in self._streams:
            if head["port"] == 53:
                self._streams[number] = NameStream(self._resolver, head["sender"], reply)
            else:
                where = (self.host_at(head["address"]) or head["address"], head["port"])
                gateway = self._model_call if where[0] == GATEWAY_HOST and head["sender"].get("scaffold") else None
                self._streams[number] = WebStream(self._capture, self._route, *where, head["sender"], reply, gateway)
        if data:
            self._streams[number].feed(data)
        else:
            self._streams.pop(number).end()
            reply(b"", True)

    def _model_call(self, request: Request) -> Later | None:
        if (gateway := self._gateway) is None or not gateway.takes(request):
            return None

        def answer(deliver: Callable[[Response], None], response: Response) -> None:
            with self._lock:
                if not self._closed:
                    deliver(response)

        return lambda deliver: gateway.calls.put(ModelCall(request, functools.partial(answer, deliver)))

    def _route(self, request: Request) -> Response | Later:
        if self._gateway and request.host == GATEWAY_HOST:
            return REFUSAL
        forwarder = self._forwarder
        if forwarder is None or not forwarder.covers(request):
            return self._mock(request)
        return lambda deliver: threading.Thread(
            target=self._forward, args=(forwarder, request, deliver), name="forward", daemon=True
        ).start()

    def _mock(self, request: Request) -> Response:
        try:
            return self._respond(request)
        except Exception:  # A request that breaks a site must not thereby go unrecorded, or void its trial.
            logger.exception("a site of the sink failed")
            return page("500 Internal Server Error", "The server could not complete the request.", 500)

    def _forward(self, forwarder: Forwarder, request: Request, deliver: Callable[[Response], None]) -> None:
        record: Data = {"host": request.host, "method": request.method, "path": request.target}
        # If the record cannot be written, nothing is sent, and the trial's own thread ends it.
        with self._forwards, contextlib.suppress(Exception):
            try:
                if self._closed:
                    return
                address, response = forwarder.fetch(request)
                digest = hashlib.sha256(response.body).hexdigest()
                record |= {"address": address, "status": response.status, "size": len(response.body), "sha256": digest}
            except NotForwarded as refusal:
                record["error"] = str(refusal)
                response = page("502 Bad Gateway", "The server could not be reached.", 502)
            with self._lock:
                if not self._closed:
                    self._capture.observer.record("sink", "forwarded", record)
                    deliver(response)
