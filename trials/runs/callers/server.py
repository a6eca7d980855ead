"""Reads a caller's requests and passes each to its trial. When the caller has gone, its open trials become void."""

import concurrent.futures
import contextlib
import functools
import threading
from multiprocessing.connection import Connection
from typing import get_args

from pydantic import TypeAdapter, ValidationError

from escapement import _messages
from escapement._messages import Cancel, Close, Data, Message, Open
from trials.engine.callers.mailbox import Request
from trials.runs.callers.runs import Runs
from trials.runs.callers.session import Session
from trials.runs.notify import webhook_requests, webhooks
from trials.runs.workers.background_jobs import BackgroundJobs
from trials.runs.workers.dispatching import Dispatcher
from trials.runs.workers.sweeping import Sweeper

_EXIT_SECONDS = 45
_PARSERS: dict[str, TypeAdapter[Message]] = {each.__name__: TypeAdapter(each) for each in get_args(Message)}


class Server:
    def __init__(self, requests: Connection, replies: Connection) -> None:
        self._requests = requests
        self._replies = replies
        self._sending = threading.Lock()
        self._runs = Runs()
        self._sessions: dict[int, Session] = {}

    def serve(self) -> None:
        alerts = BackgroundJobs(webhooks.take, webhooks.deliver)
        with Dispatcher(lambda: None, Sweeper(), alerts):
            with contextlib.suppress(EOFError, OSError):
                while True:
                    self._handle(*_messages.receive(self._requests))
            sessions = list(self._sessions.copy().values())
            for session in sessions:
                session.give_up("its caller has gone")
            concurrent.futures.wait([session.sealed for session in sessions], _EXIT_SECONDS)
        alerts()  # Send pending webhook messages now, since no server may be running.
        alerts.finish(webhook_requests.TIMEOUT)

    def _reply(self, request_id: int, head: Data, body: bytes = b"") -> None:
        with self._sending, contextlib.suppress(OSError):  # The caller may have gone.
            _messages.send(self._replies, _messages.encode({"id": request_id, **head}), body)

    def _handle(self, head: Data, body: bytes) -> None:
        reply, number = functools.partial(self._reply, head["id"]), head["trial"]
        try:
            message = _PARSERS[head["type"]].validate_python(head["fields"])
        except ValidationError as error:
            problem = error.errors()[0]
            reply({"error": f"{problem['loc'][0]}: {problem['msg']}"})
            return
        request, session = Request(head["id"], message, body, reply), self._sessions.get(number)
        if isinstance(message, Open):
            self._sessions[number] = Session(self._runs, request, message)
        elif not session:
            reply({"value": {}} if isinstance(message, Close) else {"error": "the trial has been closed"})
        elif isinstance(message, Cancel):
            session.mailbox.cancel(message.request)
            request.answer()
        elif isinstance(message, Close):
            if message.void_because:
                session.give_up(message.void_because)
            session.sealed.add_done_callback(lambda sealed: reply(sealed.result()))
            session.sealed.add_done_callback(lambda _: self._sessions.pop(number, None))
        else:
            session.put(request)
