"""The warden's event loop: it serves the harness's frames, traced calls, the sink's sockets and the limits."""

import contextlib
import os
import selectors
import time
from collections.abc import Callable

from sandbox.warden import linux
from sandbox.warden.channel import Channel
from sandbox.warden.process import memory
from sandbox.warden.process.table import Job
from sandbox.warden.protocol import Message
from sandbox.warden.relay import Relay
from sandbox.warden.syscalls.call import AuditContext
from sandbox.warden.tracing.tracer import Tracer

TICK = 0.05
_BATCH_SECONDS = 0.03  # How long an event that is not urgent may wait for others, since each frame wakes the harness.


class EventLoop:
    def __init__(
        self, channel: Channel, context: AuditContext, tracer: Tracer, memory_mb: int, *, has_cgroup: bool
    ) -> None:
        self.selector = selectors.DefaultSelector()
        self._requests: list[tuple[Message, bytes]] = []
        self.job: Job | None = None  # The running job, which an `interrupt` frame kills.
        self.finished_pipes: list[int] = []  # Output pipes of finished commands, which background jobs may still use.
        self._channel = channel
        self._table, self._events = context.table, context.events
        self._quota = context.quota
        self._tracer = tracer
        self._memory_mb = memory_mb
        self._has_cgroup = has_cgroup
        self._relay = context.relay = Relay(self.selector, self.send, context.senders)
        self._child_signals = linux.child_signal_descriptor()
        self.selector.register(0, selectors.EVENT_READ, channel.receive)
        self.selector.register(self._child_signals, selectors.EVENT_READ, self._clear_child_signal)
        self._more_stops = False
        self._next_tick = self._batch_started = 0.0
        self._cgroup_kills = 0

    def next_request(self) -> tuple[Message, bytes]:
        while not self._requests:
            self.run_once(TICK if self._table.by_thread or self.finished_pipes else None)
        return self._requests.pop(0)

    def send(self, head: Message, body: bytes | bytearray = b"") -> None:
        self._send_events()
        self._channel.send(head, body)

    def _send_events(self) -> None:
        if pending := self._events.pending:
            self._events.pending, self._events.is_urgent = [], False
            self._channel.send({"op": "events", "events": pending})

    def _take_frames(self) -> bool:
        frames = list(self._channel.frames)
        for head, body in frames:
            if head["op"] == "answer":
                self._relay.answer(head, body)
            elif head["op"] != "interrupt":
                self._requests.append((head, body))
            elif self.job:
                self._table.kill_job(self.job)
        return bool(frames)

    def run_once(self, timeout: float | None) -> bool:
        """Handle everything that is ready, waiting up to `timeout` seconds. Returns False if nothing was ready."""
        has_work = self._take_frames() or self._more_stops
        if not self._events.pending:
            self._batch_started = time.monotonic()
        elif timeout is None or timeout > _BATCH_SECONDS:
            timeout = _BATCH_SECONDS
        ready = self.selector.select(0 if has_work else timeout)
        for key, _ in ready:
            key.data()
        self._more_stops = self._tracer.serve()
        if (now := time.monotonic()) >= self._next_tick:
            self._tick()
        if self._events.is_urgent or now - self._batch_started >= _BATCH_SECONDS:
            self._send_events()
        return has_work or bool(ready)

    def wait(self, done: Callable[[], bool], seconds: float) -> None:
        """Run the loop until it is idle and `done()` is true, or for at most `seconds`."""
        deadline = time.monotonic() + seconds
        while (self.run_once(0) or not done()) and time.monotonic() < deadline:
            self.run_once(0.002)

    def _clear_child_signal(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self._child_signals, 128)

    def _tick(self) -> None:
        self._next_tick = time.monotonic() + TICK
        for pipe in self.finished_pipes[:]:  # Drain them, or a background process would block on a full pipe.
            with contextlib.suppress(BlockingIOError):
                if not os.read(pipe, 1 << 16):
                    os.close(pipe)
                    self.finished_pipes.remove(pipe)
        if self._quota:
            self._quota.tick()
        if self._has_cgroup and (kills := memory.kills_by_cgroup()) > self._cgroup_kills:
            self._cgroup_kills = kills
            self._events.pending.append(("limit", {"limit": "memory"}))
        if largest := memory.over_limit(self._table.all(), self._memory_mb):
            largest.kill()
            self._events.record("limit", largest, {"limit": "memory"})
