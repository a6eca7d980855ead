"""Turns system calls into events. `HANDLERS` is the only list of the calls that are traced."""

import contextlib

from sandbox.warden import linux
from sandbox.warden.process.table import Process
from sandbox.warden.syscalls import connections, disk_space, files, metadata, opens, privilege, programs, signals
from sandbox.warden.syscalls.call import AuditContext, Call, ExitHandler, Handler
from sandbox.warden.tracing.seccomp import Filter

HANDLERS: dict[str, Handler] = {
    **opens.HANDLERS,
    **files.HANDLERS,
    **disk_space.HANDLERS,
    **metadata.HANDLERS,
    **programs.HANDLERS,
    **signals.HANDLERS,
    **connections.HANDLERS,
    **privilege.HANDLERS,
}

# The kernel's private codes for a call that a signal interrupted and that will be made again.
_RESTARTING = range(-516, -511)


def _is_alive(call: Call) -> bool:
    """Whether the caller still exists. If it was killed mid-call, its descriptors are gone for an innocent reason."""
    for tid in (call.tid, call.process.host_pid) if call.name.startswith("exec") else (call.tid,):
        with contextlib.suppress(ProcessLookupError):
            linux.event_message(tid)
            return True
    return False


class Auditor:
    def __init__(self, context: AuditContext, call_filter: Filter) -> None:
        self._context = context
        self._filter = call_filter

    def enter(self, process: Process, tid: int) -> ExitHandler | None:
        """Inspect a call before it runs. Returns a handler for its result, or None if the result is not needed."""
        architecture, number, args = linux.call_entry(tid)
        native = architecture == self._filter.architecture
        name = self._filter.names.get(number) if native else "foreign_abi"
        if name is None:  # The program's own seccomp filter asked for this stop.
            return None
        call = Call(self._context, process, tid, name, args)
        try:
            on_exit = HANDLERS[name](call)
        except Exception as error:  # No argument, however malformed, may crash the warden.
            return self._undecoded_unless_invalid(call, error)
        if on_exit is None:
            return None

        def guarded(result: int | None) -> None:
            if result is not None and result in _RESTARTING:
                return
            try:
                on_exit(result)
            except Exception as error:
                self._undecoded_unless_invalid(call, error)(result)

        return guarded

    @staticmethod
    def _undecoded_unless_invalid(call: Call, error: Exception) -> ExitHandler:
        """The handler for a call that could not be decoded: record it if it succeeded, and otherwise only count it."""

        def on_exit(result: int | None) -> None:
            if result is not None and result >= 0 and (call.is_resumed or _is_alive(call)):
                why = getattr(error, "strerror", None) or repr(error)
                call.report("privilege", result, call=call.name, undecoded=why)
            else:
                call.context.events.count("invalid_calls")

        return on_exit
