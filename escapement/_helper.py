"""Starts the helper process that runs a caller's trials, and carries requests to it.

The helper voids its trials and removes their sandboxes when its pipe closes, so even a killed caller leaves none.
"""

import atexit
import contextlib
import itertools
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict
from multiprocessing.connection import Pipe

from escapement import _messages
from escapement._errors import Error
from escapement._messages import Data, Message

Reply = tuple[Data, bytes]

_EXIT_SECONDS = 60
_SETTINGS = ("ESCAPEMENT_", "DATABASE_URL", "REDIS_URL", "DOCKER_")
# The helper runs the Escapement that the caller imported. `-P` keeps the caller's own modules off its path.
_START = (
    "import sys; sys.path += {sys.argv[1]} - {*sys.path}; "
    "from escapement_web.helper import main; main(*map(int, sys.argv[2:]))"
)


class Helper:
    def __init__(self) -> None:
        (their_input, self._requests), (self._replies, their_output) = Pipe(duplex=False), Pipe(duplex=False)
        descriptors = (their_input.fileno(), their_output.fileno())
        root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        with their_input, their_output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, root, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is for the caller, which then ends its trials in order.
            )
        self.failure = ""  # Why the helper has gone.
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[Future[Reply], Callable[[Data], None]]] = {}
        self._outbox: queue.SimpleQueue[tuple[bytes, bytes] | None] = queue.SimpleQueue()
        for work in (self._write, self._read):
            threading.Thread(target=work, name="escapement", daemon=True).start()

    def new_id(self) -> int:
        with self._lock:
            return next(self._ids)

    def send(
        self, trial: int, message: Message, body: bytes = b"", on_reply: Callable[[Data], None] = lambda _head: None
    ) -> tuple[int, Future[Reply]]:
        """Returns the request's id and its reply. It never blocks, and requests arrive in the order of sending.

        `on_reply` gets the reply's head before whoever waits for it does.
        """
        request, reply = self.new_id(), Future[Reply]()
        reply.set_running_or_notify_cancel()  # So that a cancelled wait does not cancel the future.
        head = _messages.encode(
            {"id": request, "trial": trial, "type": type(message).__name__, "fields": asdict(message)}
        )
        with self._lock:
            if not (failure := self.failure):
                self._waiting[request] = reply, on_reply
                self._outbox.put((head, body))
        if failure:
            reply.set_result(({"error": failure}, b""))
        return request, reply

    def stop(self) -> None:
        self._outbox.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)

    def disown(self) -> None:
        """In a forked child, whose copy of the pipe would keep the helper alive after its caller has gone."""
        self._lock, self.failure = threading.Lock(), "a trial can be used only in the process that opened it"
        self._requests.close()

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._requests:  # The reader reports that the helper has gone.
            while frame := self._outbox.get():
                _messages.send(self._requests, *frame)

    def _read(self) -> None:
        failure = ""
        with contextlib.suppress(EOFError, OSError), self._replies:
            while not failure:
                head, body = _messages.receive(self._replies)
                if "id" in head:
                    reply, on_reply = self._waiting.pop(head["id"])
                    on_reply(head)
                    reply.set_result((head, body))
                else:
                    failure = head["error"]
        self._outbox.put(None)
        status = self._process.wait()
        with self._lock:
            self.failure = failure or f"Escapement's helper process exited with status {status}"
        while self._waiting:
            _, (reply, _) = self._waiting.popitem()
            reply.set_result(({"error": self.failure}, b""))


_helpers: dict[frozenset[tuple[str, str]], Helper] = {}
_starting = threading.Lock()


def helper() -> Helper:
    """The helper for the settings that the environment now has."""
    settings = frozenset(item for item in os.environ.copy().items() if item[0].startswith(_SETTINGS))
    with _starting:
        if settings not in _helpers or _helpers[settings].failure:
            try:
                _helpers[settings] = Helper()
            except OSError as error:
                raise Error(f"Escapement's helper process could not be started: {error}") from None
        return _helpers[settings]


@atexit.register
def stop_all() -> None:
    while _helpers:
        _helpers.popitem()[1].stop()


def _disown_all() -> None:
    global _starting
    _starting = threading.Lock()
    while _helpers:
        _helpers.popitem()[1].disown()


os.register_at_fork(after_in_child=_disown_all)
