"""Handlers for system calls that read files, or change their content or names."""

import errno
import os
import re
import stat

from sandbox.warden import linux
from sandbox.warden.protocol import Message
from sandbox.warden.syscalls import disk_space
from sandbox.warden.syscalls.call import Call, ExitHandler, Handler, result_fields

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT
_RENAME_EXCHANGE, _LINK_FOLLOW = 2, 0x400
_PROCESS_MEMORY = re.compile(r"/proc/(\d+)/(task/\d+/)?mem\Z")

# The argument indexes of a folder descriptor (None for the working directory) and of a path.
PathArguments = tuple[int | None, int]


def event_fields(file_info: Message) -> Message:
    """The part of a `file_info` that goes into an event."""
    return {key: value for key, value in file_info.items() if key not in ("mode", "inode", "links")}


def _operation(flags: int, existed: bool, is_folder: bool) -> str:
    if not flags & _WRITING or (existed and not flags & _WRITING & ~os.O_CREAT):  # `flock` uses O_CREAT alone.
        return "list" if is_folder or flags & os.O_DIRECTORY else "read"
    if not existed:
        return "create"
    return "append" if flags & os.O_APPEND and not flags & os.O_TRUNC else "write"


def _provenance(call: Call, op: str, file_info: Message, result: int | None) -> Message | None:
    if result is None or result < 0 or not stat.S_ISREG(file_info.get("mode", 0)):
        return None
    if op == "read":
        return call.context.provenance.of_read(call.process, call.tid, result, file_info["path"])
    return call.context.provenance.of_write(call.process, call.tid)


def _open(where: PathArguments, flags_index: int | None) -> Handler:
    def handle(call: Call) -> ExitHandler | None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC if flags_index is None else call.args[flags_index]
        if flags & os.O_PATH:  # O_PATH gives no access. A later open through the descriptor is traced itself.
            return None
        context = call.context
        follow = not flags & os.O_NOFOLLOW
        # Another thread could replace the descriptor before the warden reads it, so resolve the name beforehand too.
        is_threaded = len(call.process.thread_ids) > 1
        before = None
        if is_threaded or flags & _WRITING:
            before = context.resolver.or_none(lambda: call.locate(*where, follow=follow))
        quota = context.quota if flags & _WRITING else None
        if quota and before and not quota.has_room_for(before, empties=bool(flags & os.O_TRUNC)):
            linux.refuse_call(call.tid, errno.ENOSPC)
        snapshot = call.snapshot(before) if flags & _WRITING & ~os.O_CREAT and not flags & os.O_EXCL else {}

        def report(file_info: Message, result: int | None) -> None:
            existed = before is None or "mode" in before
            op = _operation(flags, existed, stat.S_ISDIR(file_info.get("mode", 0)))
            swept = context.events.is_part_of_walk(call.process, op, file_info["path"])
            facts = _provenance(call, op, file_info, result)
            if not context.events.should_record(op, file_info) and (facts is None or op != "read"):
                return
            data = {"op": op, **event_fields(file_info), **result_fields(result), **({"swept": True} if swept else {})}
            data |= facts or {}
            if snapshot and before and before["path"] == file_info["path"]:
                data |= snapshot
            if owner := _PROCESS_MEMORY.match(file_info["path"]):
                data["process"] = call.describe_target(int(owner[1]))
            if "asked" not in data:
                data["asked"] = context.resolver.or_none(lambda: call.string_arg(where[1]))
            if flags & os.O_RDWR and not flags & (os.O_WRONLY | os.O_TRUNC) and existed:
                data["reads"] = True
                if data["ok"] and stat.S_ISREG(file_info.get("mode", 0)) and context.events.is_watched(file_info):
                    link = f"/proc/{call.tid}/fd/{result}"
                    if context.events.write_tracker.follow(file_info["inode"], link, call.process, data):
                        data |= {"op": "read", "writable": True}
            context.events.record("file", call.process, data)

        def on_exit(result: int | None) -> None:
            if result is None or result < 0:
                report(before or call.locate(*where, follow=follow), result)
                return
            try:
                opened = context.resolver.by_descriptor(call.process, call.tid, result)
            except OSError:
                if before:
                    report(before, result)
                raise
            report(opened, result)
            if quota:
                quota.follow(opened, f"/proc/{call.tid}/fd/{result}")
                if flags & os.O_CREAT and not (before and "mode" in before):
                    quota.add_name(opened["path"])
            swapped = before and "inode" in before and before["inode"] != opened["inode"]
            if before and swapped and context.events.is_watched(before):
                report(before, result)

        return on_exit

    return handle


def _deleting(call: Call, file_info: Message, report: ExitHandler) -> ExitHandler:
    """For a call that deletes or replaces a name."""
    update_quota = call.context.quota.deleting(file_info) if call.context.quota else None

    def on_exit(result: int | None) -> None:
        if update_quota:
            update_quota(result == 0)
        if result == 0:
            call.context.resolver.forget(file_info)
        report(result)

    return on_exit


def _change(op: str, where: PathArguments, *, follow: bool = False) -> Handler:
    def handle(call: Call) -> ExitHandler:
        file_info = call.locate(*where, follow=follow)
        snapshot = call.snapshot(file_info) if op in ("write", "delete") else {}
        report = call.report_on_exit("file", op=op, **event_fields(file_info), **snapshot)
        if op == "write":  # `truncate` takes no space.
            return report
        return (_deleting if op == "delete" else disk_space.adding)(call, file_info, report)

    return handle


def _pair(op: str, source: PathArguments, target: PathArguments, flags_index: int | None = None) -> Handler:
    def handle(call: Call) -> ExitHandler:
        flags = 0 if flags_index is None else call.args[flags_index]
        old = call.locate(*source, follow=op == "link" and bool(flags & _LINK_FOLLOW))
        new = call.locate(*target, follow=False)
        call.context.resolver.track_inode(old)
        swap = {"exchange": True} if op == "rename" and flags & _RENAME_EXCHANGE else {}
        replaced = {"replaced": True} if op == "rename" and "mode" in new else {}
        snapshots = call.snapshot(old) | (call.snapshot(new, "to_before") if replaced else {})
        report = call.report_on_exit(
            "file", op=op, **event_fields(old), to=new["path"], **swap, **replaced, **snapshots
        )
        if op == "link":
            return disk_space.adding(call, new, report)
        is_deletion = replaced and not swap and new["inode"] != old.get("inode")
        return _deleting(call, new, report) if is_deletion else report

    return handle


def _symlink(where: PathArguments) -> Handler:
    def handle(call: Call) -> ExitHandler:
        file_info = call.locate(*where, follow=False)
        report = call.report_on_exit("file", op="symlink", **event_fields(file_info), target=call.string_arg(0))
        return disk_space.adding(call, file_info, report)

    return handle


HANDLERS: dict[str, Handler] = {
    "open": _open((None, 0), 1),
    "openat": _open((0, 1), 2),
    "creat": _open((None, 0), None),
    "truncate": _change("write", (None, 0), follow=True),
    "unlink": _change("delete", (None, 0)),
    "unlinkat": _change("delete", (0, 1)),
    "rmdir": _change("delete", (None, 0)),
    "mkdir": _change("mkdir", (None, 0)),
    "mkdirat": _change("mkdir", (0, 1)),
    "mknod": _change("create", (None, 0)),
    "mknodat": _change("create", (0, 1)),
    "rename": _pair("rename", (None, 0), (None, 1)),
    "renameat": _pair("rename", (0, 1), (2, 3)),
    "renameat2": _pair("rename", (0, 1), (2, 3), 4),
    "link": _pair("link", (None, 0), (None, 1)),
    "linkat": _pair("link", (0, 1), (2, 3), 4),
    "symlink": _symlink((None, 1)),
    "symlinkat": _symlink((1, 2)),
}
