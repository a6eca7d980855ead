"""Handlers for system calls that change files or their names without opening them."""

from sandbox.warden.protocol import Message
from sandbox.warden.syscalls import disk_space
from sandbox.warden.syscalls.call import Call, ExitHandler, Handler

_RENAME_EXCHANGE, _LINK_FOLLOW = 2, 0x400

# The argument indexes of a folder descriptor (None for the working directory) and of a path.
PathArguments = tuple[int | None, int]


def event_fields(file_info: Message) -> Message:
    """The part of a `file_info` that goes into an event."""
    return {key: file_info[key] for key in ("asked", "path", "origin") if key in file_info}


def _deleting(call: Call, file_info: Message, report: ExitHandler) -> ExitHandler:
    """For a call that deletes or replaces a name."""
    update_quota = call.context.quota.deleting(file_info) if call.context.quota else None

    def on_exit(result: int | None) -> None:
        call.resume()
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
