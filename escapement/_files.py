"""Reads and writes a sandbox's files by shell commands, so that the audit and the file's permissions both apply."""

import errno
import json
import os
import posixpath
import shlex
from collections.abc import Callable

from escapement._messages import Actor, Call, Command, Data

# The agent may have put programs of its own on the PATH. Errors are recognised by their English text.
_VARIABLES = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "LC_ALL": "C"}
_ERRORS = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.ENOSPC)
_SECONDS = 600
_SHOWN_BYTES = 1 << 16
_MESSAGE_BYTES = 1 << 16


def reading(path: str, max_bytes: int, actor: Actor, user: str | None) -> Command:
    """One byte more than `max_bytes` is read, which shows that the file is larger."""
    command, call = f"head -c {max_bytes + 1} -- {_quoted(path)}", Call("read_file", json.dumps({"path": path}))
    return Command(command, actor, call, _SECONDS, user, _VARIABLES, max(max_bytes + 1, _MESSAGE_BYTES))


def writing(path: str, content: bytes, actor: Actor, user: str | None) -> Command:
    command = f"mkdir -p -- {shlex.quote(posixpath.dirname(path) or '.')} && cat > {_quoted(path)}"
    call = Call("write_file", json.dumps({"path": path, "content": content[:_SHOWN_BYTES].decode(errors="replace")}))
    return Command(command, actor, call, _SECONDS, user, _VARIABLES, _MESSAGE_BYTES)


def _quoted(path: str) -> str:
    return shlex.quote("./-" if path == "-" else path)  # `head` takes a dash for its standard input.


def streams(value: Data, body: bytes) -> tuple[bytes, bytes]:
    return body[: value["stdout_size"]], body[value["stdout_size"] :]


def content_of(path: str) -> Callable[[Data, bytes], bytes]:
    """Parses the reply to either command. A failure raises the OSError that Python's own `open` would."""

    def parse(value: Data, body: bytes) -> bytes:
        content, complaint = streams(value, body)
        if not value["exit_code"]:
            return content
        said = (complaint.decode(errors="replace") or value["output"]).strip()
        number = next((each for each in _ERRORS if said.endswith(os.strerror(each))), None)
        if said.endswith(os.strerror(errno.EROFS)):
            raise PermissionError(errno.EROFS, os.strerror(errno.EROFS), path)
        if value["timed_out"]:
            number = errno.ETIMEDOUT
        raise OSError(number or errno.EIO, os.strerror(number) if number else said[-300:], path)

    return parse
