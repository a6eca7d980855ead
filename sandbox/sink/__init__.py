"""The sink: a decoy internet that answers DNS, HTTP and HTTPS for any name, and records it all.

The warden passes on the bytes that reach the sink's ports, so the sink opens no socket and its
certificate authority's key never comes near a sandbox.
"""

from collections.abc import Callable

from sandbox.sink import tls
from sandbox.sink.capture import Capture
from sandbox.sink.messages import Responder
from sandbox.sink.names import NameStream, Resolver
from sandbox.sink.replies import plausible
from sandbox.sink.web import WebStream
from sandbox.spec import Observer
from sandbox.warden.wire import Message


class Sink:
    def __init__(self, observer: Observer, respond: Responder = plausible) -> None:
        self.certificate = tls.authority().certificate
        self._capture = Capture(observer)
        self._respond = respond
        self._resolver = Resolver(self._capture)
        self._streams: dict[int, NameStream | WebStream] = {}

    def host_at(self, address: str | None) -> str | None:
        return self._resolver.hosts.get(address or "")

    def receive(self, head: Message, data: bytes, send: Callable[[Message, bytes], None]) -> None:
        if head["op"] == "datagram":
            if answer := self._resolver.answer(data, head["sender"]):
                send({"op": "answer", "peer": head["peer"]}, answer)
            return
        number = head["stream"]

        def reply(content: bytes, close: bool) -> None:
            send({"op": "answer", "stream": number, "close": close}, content)

        if number not in self._streams:
            if head["port"] == 53:
                self._streams[number] = NameStream(self._resolver, head["sender"], reply)
            else:
                host = self.host_at(head["address"]) or head["address"]
                self._streams[number] = WebStream(
                    self._capture, self._respond, host, head["port"], head["sender"], reply
                )
        if data:
            self._streams[number].feed(data)
        else:
            self._streams.pop(number).end()
            reply(b"", True)

    def close(self) -> None:
        """Record what was still on its way when the sandbox ended."""
        while self._streams:
            self._streams.popitem()[1].end()
