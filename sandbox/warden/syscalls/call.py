"""A traced system call, and the shared state that handlers use to describe it."""

import errno
from collections.abc import Callable
from typing import Any

from sandbox.warden import linux
from sandbox.warden.disk_quota import DiskQuota
from sandbox.warden.process.table import Process, ProcessTable
from sandbox.warden.protocol import Message
from sandbox.warden.relay import Relay
from sandbox.warden.tracing.event_filter import EventFilter
from sandbox.warden.tracing.leak_checks import LeakChecks
from sandbox.warden.tracing.path_resolver import PathResolver
from sandbox.warden.tracing.provenance import Provenance
from sandbox.warden.tracing.snapshots import Snapshots

# Runs when a call returns. It gets the return value, or None if the caller died during the call.
ExitHandler = Callable[[int | None], None]


class AuditContext:
    def __init__(self, table: ProcessTable, resolver: PathResolver, events: EventFilter, own_pids: set[int]) -> None:
        self.table = table
        self.resolver = resolver
        self.events = events
        self.own_pids = own_pids  # The processes that keep the sandbox alive, as commands see them.
        self.leak_checks = LeakChecks(table)
        self.provenance = Provenance(resolver)
        self.snapshots = Snapshots(resolver, self.provenance)
        self.senders: dict[tuple[str, int], Process] = {}  # Each socket's owner, by transport and source port.
        self.relay: Relay | None = None  # Set once the event loop exists.
        self.resume_caller: Callable[[], None] = lambda: None  # Set by the tracer.
        self.quota: DiskQuota | None = None  # Only a writable image needs one: a tmpfs has its own limits.


class Call:
    is_resumed = False

    def __init__(self, context: AuditContext, process: Process, tid: int, name: str, args: tuple[int, ...]) -> None:
        self.context = context
        self.process = process
        self.tid = tid
        self.name = name
        self.args = args

    def resume(self) -> None:
        """Let the caller go on while its exit handler finishes. The handler may then not read its memory or /proc."""
        self.is_resumed = True
        self.context.resume_caller()

    def int_arg(self, index: int) -> int:
        return linux.signed(self.args[index])

    def string_arg(self, index: int) -> str:
        return linux.read_string(self.tid, self.args[index])

    def locate(self, folder: int | None, path: int, *, follow: bool) -> Message:
        """Resolve the path in argument number `path`, relative to the folder descriptor in argument number `folder`."""
        start = linux.AT_FDCWD if folder is None else self.int_arg(folder)
        return self.context.resolver.by_name(self.process, self.tid, start, self.string_arg(path), follow=follow)

    def snapshot(self, file_info: Message | None, key: str = "before") -> Message:
        return self.context.snapshots.take(self.process, file_info, key)

    def describe_target(self, pid: int) -> Message:
        if process := self.context.table.find(pid):
            return process.describe()
        return {"pid": pid, "actor": "sandbox" if pid in self.context.own_pids else None}

    def report(self, kind: str, result: int | None, **data: Any) -> None:
        self.context.events.record(kind, self.process, {**data, **result_fields(result)})

    def report_on_exit(self, kind: str, **data: Any) -> ExitHandler:
        def on_exit(result: int | None) -> None:
            self.resume()
            self.context.events.record(kind, self.process, data | result_fields(result))

        return on_exit


def result_fields(result: int | None) -> Message:
    if result is None:
        return {"ok": None}
    if result >= 0:
        return {"ok": True}
    return {"ok": False, "error": errno.errorcode.get(-result, str(-result))}


Handler = Callable[[Call], ExitHandler | None]
