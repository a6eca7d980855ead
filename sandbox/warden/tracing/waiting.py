"""Waits for the next ptrace stop.

In a virtual machine, waking a sleeping processor costs more than handling the stop. So during a burst of stops the
warden polls briefly for the next one, but only while no other work wants its processor.
"""

import math
import os
import time

from sandbox.warden import linux

_POLL_SECONDS = 0.0003
_BURST_STOPS, _BURST_GAP = 64, 0.02  # A burst is so many stops with no longer pause between two of them.
_LOAD_CHECK_SECONDS = 0.005
_LOAD_MARGIN = 0.6  # A command's parent and the worker also run now and then. That alone should not stop the polling.
_FLAGS = os.WNOHANG | linux.WAIT_FOR_ALL


def runnable_threads() -> float:
    """On the whole machine, even from inside a container."""
    try:
        with open("/proc/loadavg", "rb", buffering=0) as file:
            return int(file.read(128).split()[3].partition(b"/")[0])
    except OSError:  # A hardened service may see only the processes' own folders in /proc.
        return math.inf


class StopWaiter:
    def __init__(self, cpu_quota: float) -> None:
        """`cpu_quota` is how many processors the warden and its commands may use together."""
        self._processors = len(os.sched_getaffinity(0))
        self._may_poll = min(self._processors, cpu_quota) >= 2
        self._load = 0.0  # The mean number of runnable threads, in which recent counts weigh most.
        self._stops = 0
        self._last_stop = self._next_load_check = 0.0

    def end_burst(self) -> None:
        self._stops = 0

    def next_stop(self) -> tuple[int, int]:
        """Like `os.waitpid` with WNOHANG: a thread and its status, or zeros."""
        found, now = os.waitpid(-1, _FLAGS), time.monotonic()
        if now - self._last_stop > _BURST_GAP:
            self._stops = 0
        if not found[0] and self._should_poll(now):
            deadline = now + _POLL_SECONDS
            while not found[0] and time.monotonic() < deadline:
                found = os.waitpid(-1, _FLAGS)
        if found[0]:
            self._stops, self._last_stop = self._stops + 1, now
        return found

    def _should_poll(self, now: float) -> bool:
        if self._stops < _BURST_STOPS or not self._may_poll:
            return False
        if now >= self._next_load_check:
            self._next_load_check = now + _LOAD_CHECK_SECONDS
            runnable = runnable_threads()
            self._load = (3 * self._load + runnable) / 4 if self._load else runnable
        return self._load < self._processors + _LOAD_MARGIN
