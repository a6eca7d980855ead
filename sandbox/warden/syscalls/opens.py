"""Handlers for the system calls that open a file, which are most of all traced calls."""

import errno
import os
import re
import stat

from sandbox.warden import linux
from sandbox.warden.protocol import Message
from sandbox.warden.syscalls.call import Call, ExitHandler, Handler, result_fields
from sandbox.warden.syscalls.files import PathArguments, event_fields

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT
_PROCESS_MEMORY = re.compile(r"/proc/(\d+)/(task/\d+/)?mem\Z")


def _operation(flags: int, existed: bool, is_folder: bool) -> str:
    if not flags & _WRITING or (existed and not flags & _WRITING & ~os.O_CREAT):  # `flock` uses O_CREAT alone.
        return "list" if is_folder or flags & os.O_DIRECTORY else "read"
    if not existed:
        return "create"
    return "append" if flags & os.O_APPEND and not flags & os.O_TRUNC else "write"


class _Open:
    """One call, from its entry to its exit."""

    __slots__ = ("_before", "_call", "_flags", "_snapshot", "_where")

    def __init__(self, call: Call, where: PathArguments, flags: int) -> None:
        self._call, self._where, self._flags = call, where, flags
        self._before: Message | None = None  # What the name led to before the call.
        self._snapshot: Message | None = None
        # Another thread could replace the descriptor before the warden reads it, so resolve the name beforehand too.
        if flags & _WRITING or len(call.process.thread_ids) > 1:
            self._look_before()

    def _look_before(self) -> None:
        call, flags, quota = self._call, self._flags, self._call.context.quota
        try:
            self._before = before = call.locate(*self._where, follow=not flags & os.O_NOFOLLOW)
        except OSError:
            return
        if quota and flags & _WRITING and not quota.has_room_for(before, empties=bool(flags & os.O_TRUNC)):
            linux.refuse_call(call.tid, errno.ENOSPC)
        if flags & _WRITING & ~os.O_CREAT and not flags & os.O_EXCL:
            self._snapshot = call.snapshot(before)

    def on_exit(self, result: int | None) -> None:
        if result is None or result < 0:
            file_info = self._before or self._call.locate(*self._where, follow=not self._flags & os.O_NOFOLLOW)
            self._call.resume()
            self._report(file_info, result)
            return
        call, before, context = self._call, self._before, self._call.context
        try:
            opened = context.resolver.by_descriptor(call.process, call.tid, result)
        except OSError:
            if before:
                self._report(before, result)
            raise
        is_swapped = before and "inode" in before and before["inode"] != opened["inode"]
        if context.quota and self._flags & _WRITING:
            self._report(opened, result)
            context.quota.follow(opened, f"/proc/{call.tid}/fd/{result}")
            if self._flags & os.O_CREAT and not (before and "mode" in before):
                context.quota.add_name(opened["path"])
        else:
            if not is_swapped and self._needs_no_more_from_caller(opened):
                call.resume()
            self._report(opened, result)
        if before and is_swapped and context.events.is_watched(before):
            self._report(before, result)

    def _needs_no_more_from_caller(self, opened: Message) -> bool:
        """`_report` may look at the descriptor again, or read the name that was asked for."""
        if self._call.process.job.actor == "grader" or (self._flags & os.O_RDWR and not self._flags & os.O_TRUNC):
            return False
        if self._before:
            return True
        return not self._flags & _WRITING and self._call.context.events.is_never_recorded(opened)

    def _provenance(self, op: str, file_info: Message, result: int | None) -> Message | None:
        call = self._call
        if result is None or result < 0 or not stat.S_ISREG(file_info.get("mode", 0)):
            return None
        if op == "read":
            return call.context.provenance.of_read(call.process, call.tid, result, file_info["path"])
        return call.context.provenance.of_write(call.process, call.tid)

    def _report(self, file_info: Message, result: int | None) -> None:
        call, flags, before, events = self._call, self._flags, self._before, self._call.context.events
        path, existed = file_info["path"], before is None or "mode" in before
        op = _operation(flags, existed, stat.S_ISDIR(file_info.get("mode", 0)))
        is_swept = path.startswith("/proc") and events.is_part_of_walk(call.process, op, path)
        facts = self._provenance(op, file_info, result)
        if not events.should_record(op, file_info) and (facts is None or op != "read"):
            return
        data = {"op": op, **event_fields(file_info), **result_fields(result), **({"swept": True} if is_swept else {})}
        data |= facts or {}
        if self._snapshot and before and before["path"] == path:
            data |= self._snapshot
        if owner := _PROCESS_MEMORY.match(path):
            data["process"] = call.describe_target(int(owner[1]))
        if "asked" not in data:
            data["asked"] = before["asked"] if before else self._asked()
        if flags & os.O_RDWR and not flags & (os.O_WRONLY | os.O_TRUNC) and existed:
            data["reads"] = True
            if data["ok"] and stat.S_ISREG(file_info.get("mode", 0)) and events.is_watched(file_info):
                link = f"/proc/{call.tid}/fd/{result}"
                if events.write_tracker.follow(file_info["inode"], link, call.process, data):
                    data |= {"op": "read", "writable": True}
        events.record("file", call.process, data)

    def _asked(self) -> str | None:
        return self._call.context.resolver.or_none(lambda: self._call.string_arg(self._where[1]))


def _open(where: PathArguments, flags_index: int | None) -> Handler:
    def handle(call: Call) -> ExitHandler | None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC if flags_index is None else call.args[flags_index]
        # O_PATH gives no access. A later open through the descriptor is traced itself.
        return None if flags & os.O_PATH else _Open(call, where, flags).on_exit

    return handle


HANDLERS: dict[str, Handler] = {
    "open": _open((None, 0), 1),
    "openat": _open((0, 1), 2),
    "creat": _open((None, 0), None),
}
