"""The ptrace loop: follows every descendant and hands its calls to the auditor."""

import contextlib
import math
import os
import signal

from sandbox.warden import linux
from sandbox.warden.process.table import Job, Process
from sandbox.warden.syscalls import Auditor
from sandbox.warden.syscalls.call import AuditContext, ExitHandler
from sandbox.warden.tracing.waiting import StopWaiter

_FORK, _VFORK, _CLONE, _EXEC, _SECCOMP, _STOP = 1, 2, 3, 4, 7, 128
_MARK_CALL_STOPS, _KILL_ON_EXIT = 1, 1 << 20
_OPTIONS = _MARK_CALL_STOPS | _KILL_ON_EXIT | sum(1 << e for e in (_FORK, _VFORK, _CLONE, _EXEC, _SECCOMP))
_CALL_EXIT = signal.SIGTRAP | 0x80
_STOPS_PER_TURN = 200


class Tracer:
    def __init__(
        self, context: AuditContext, auditor: Auditor, max_threads: float, cpu_quota: float = math.inf
    ) -> None:
        """`max_threads` is the process limit if the warden must enforce it, or infinity if the kernel does."""
        self._table, self._events, self._leak_checks = context.table, context.events, context.leak_checks
        self._max_threads = max_threads
        self._auditor = auditor
        self._waiter = StopWaiter(cpu_quota)
        self._exit_handlers: dict[int, ExitHandler] = {}
        # New children that stopped before their parent's fork event arrived. They stay stopped until it does.
        self._unclaimed: set[int] = set()
        self._returning = 0  # The thread that is stopped at the end of a call, if any.
        context.resume_caller = self._resume_caller

    def adopt(self, pid: int, job: Job) -> Process:
        self._waiter.end_burst()
        linux.ptrace(linux.PTRACE_SEIZE, pid, 0, _OPTIONS)
        return self._table.add(pid, job, None)

    def serve(self) -> bool:
        """Handle a bounded batch of ptrace stops, so that a busy sandbox cannot starve the event loop.

        Returns True if more stops may be waiting.
        """
        for _ in range(_STOPS_PER_TURN):
            try:
                tid, status = self._waiter.next_stop()
            except ChildProcessError:
                return False
            if not tid:
                return False
            if os.WIFSTOPPED(status):
                try:
                    self._on_stop(tid, os.WSTOPSIG(status), status >> 16)
                except ProcessLookupError:  # The thread was killed while stopped.
                    continue
            else:
                self._on_thread_exit(tid, status)
        return True

    def _on_stop(self, tid: int, signal_number: int, event: int) -> None:
        process = self._table.by_thread.get(tid)
        if process is None:
            self._unclaimed.add(tid)
            return
        request, deliver = linux.PTRACE_CONT, 0
        if event == _SECCOMP:
            if on_exit := self._auditor.enter(process, tid):
                self._exit_handlers[tid] = on_exit
                request = linux.PTRACE_SYSCALL
        elif signal_number == _CALL_EXIT:
            result, self._returning = linux.call_result(tid), tid
            self._finish_call(tid, result)
            self._resume_caller()
            return
        elif event in (_FORK, _VFORK, _CLONE):
            child = linux.event_message(tid)
            self._resume(tid, linux.PTRACE_SYSCALL if tid in self._exit_handlers else linux.PTRACE_CONT)
            self._on_fork(child, process)
            return
        elif event == _EXEC:
            caller = linux.event_message(tid)  # A thread that execs takes over its leader's id.
            self._leak_checks.forget(caller)
            if caller != tid:
                self._leak_checks.forget(tid)
                self._finish_call(tid, None)
                self._table.remove(caller)
            self._finish_call(caller, 0)
        elif event == _STOP:
            if signal_number != signal.SIGTRAP:  # Job control: stay stopped until SIGCONT.
                request = linux.PTRACE_LISTEN
        else:
            deliver = signal_number
        self._resume(tid, request, deliver, is_interrupted=event == _STOP)

    def _resume(self, tid: int, request: int, deliver: int = 0, *, is_interrupted: bool = False) -> None:
        try:
            if not self._leak_checks.keeps_stopped(tid, request, is_interrupted=is_interrupted):
                linux.ptrace(request, tid, 0, deliver)
        except ProcessLookupError:  # It was killed while stopped.
            return

    def _resume_caller(self) -> None:
        if tid := self._returning:
            self._returning = 0
            self._resume(tid, linux.PTRACE_CONT)

    def _finish_call(self, tid: int, result: int | None) -> None:
        if on_exit := self._exit_handlers.pop(tid, None):
            on_exit(result)

    def _on_fork(self, tid: int, parent: Process) -> None:
        job = parent.job
        try:
            # If the child's exit was reported before this fork event, it is no longer our tracee and will send nothing
            # more. `waitid` then raises, which keeps it out of the table.
            os.waitid(os.P_PID, tid, os.WEXITED | os.WNOHANG | os.WNOWAIT | linux.WAIT_FOR_ALL)
            child = self._table.add(tid, job, parent)
        except (OSError, IndexError):  # Already dead and reaped.
            return
        job.shell = job.shell or child
        if job.is_killed:
            child.kill()
        elif len(self._table.by_thread) > self._max_threads:
            child.kill()
            self._events.record("limit", child, {"limit": "processes"})
        if tid in self._unclaimed:
            self._unclaimed.remove(tid)
            with contextlib.suppress(ProcessLookupError):
                linux.ptrace(linux.PTRACE_CONT, tid)

    def _on_thread_exit(self, tid: int, status: int) -> None:
        self._unclaimed.discard(tid)
        self._leak_checks.forget(tid)
        self._finish_call(tid, None)
        process = self._table.remove(tid)
        if process is None or tid != process.host_pid:
            return
        job = process.job
        if job.shell is None or process is job.shell:
            code = os.waitstatus_to_exitcode(status)
            job.exit_code = code if code >= 0 else 128 - code
            self._waiter.end_burst()
