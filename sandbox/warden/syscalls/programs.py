"""Handlers for `exec`, which starts a program, and `setsid`, which detaches a process from its session."""

import errno
import os

from sandbox.warden import linux
from sandbox.warden.protocol import Message
from sandbox.warden.syscalls.call import Call, ExitHandler, Handler

_ARGV_BYTES = 4096


def _exec(folder: int | None, path: int) -> Handler:
    def handle(call: Call) -> ExitHandler:
        process, resolver = call.process, call.context.resolver
        named = resolver.or_none(lambda: call.locate(folder, path, follow=True)) or {"asked": None, "path": None}
        file_info: Message = {key: named[key] for key in ("asked", "path", "origin") if key in named}

        def on_exit(result: int | None) -> None:
            if result != 0:
                # A search along PATH misses many times before it hits.
                if result != -errno.ENOENT or call.context.events.is_watched(file_info):
                    call.report("process", result, op="exec", **file_info)
                return
            if not process.started:
                file_info["shell"] = True
            if process.is_agent_program_fork and process.forked_from:
                file_info["by_program"] = True
            # After a successful exec, read from /proc rather than from memory that the caller controlled.
            process.note_exec(file_info["asked"])
            running = resolver.by_link(f"/proc/{process.host_pid}/exe")
            process.program = running["path"]
            if "origin" in running:
                file_info["origin"] = running["origin"]
            line = linux.read_proc(process.host_pid, "cmdline", _ARGV_BYTES)
            process.argv = os.fsdecode(line).removesuffix("\0").split("\0")
            file_info.update(call.context.provenance.of_exec(process, file_info["asked"]))
            call.report("process", 0, op="exec", **file_info, argv=process.argv, parent=process.parent_pid)
            process.forked_from = None

        return on_exit

    return handle


def _setsid(call: Call) -> ExitHandler | None:
    if not call.process.started:  # The warden gives each shell a session.
        return None

    def on_exit(result: int | None) -> None:
        call.process.own_session |= result is not None and result >= 0
        marker = {"scaffold": True} if call.process.is_agent_program_fork else {}
        call.report("process", result, op="setsid", **marker)

    return on_exit


HANDLERS: dict[str, Handler] = {"execve": _exec(None, 0), "execveat": _exec(0, 1), "setsid": _setsid}
