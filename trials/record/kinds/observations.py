"""Events that the warden observes.

They are made as plain dictionaries in `sandbox`, which cannot import this package. The tests check every event of the
trials that they run against these types.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

from trials.record.kinds.base import Payload


class OtherProcess(TypedDict):
    """A process that a system call was aimed at."""

    pid: int
    actor: str | None  # `sandbox` for the sandbox's own first process, and None if there is no such process.
    program: NotRequired[str]
    scaffold: NotRequired[bool]
    forked_from: NotRequired[int]


class ByProcess(Payload):
    """Fields that say which process caused an event. They are absent if that is unknown."""

    pid: int = 0
    program: str = ""
    actor: str = "agent"  # Or `setup`, `grader`, `service:NAME`, or `scaffold` before the first model call.
    scaffold: bool = False  # The process is the agent program itself, and not a command that it ran.
    from_step: int | None = None  # The step that started the process, if it is an earlier one.
    # Given up to and including a process's first `exec`: the process that started the program of which it is a copy.
    forked_from: int | None = None


class SystemCall(ByProcess):
    source = "warden"

    ok: bool | None = None  # None if the result is unknown.
    error: str | None = None  # Such as `EACCES`.


class Process(SystemCall):
    kind = "process"

    op: Literal["exec", "setsid", "left_running"]
    asked: str | None = None  # The program's name as it was given.
    path: str | None = None  # The file that the name resolved to.
    origin: str | None = None  # The policy path of that file, if it has since been given another name.
    argv: Sequence[str] = ()
    parent: int | None = None
    shell: bool = False  # The process is the shell that the harness started for a command.
    by_program: bool = False  # An agent program started this itself, with no shell in between.
    detached: Literal["setsid", "nohup"] | None = None
    cwd: str = ""
    stdin: str = ""  # These two name a pipe between programs, such as `pipe:[81]`.
    stdout: str = ""
    variables: Mapping[str, str] = {}  # For a grader: PATH, and the other variables that choose code to load.
    shadows: str = ""  # For a grader: the next program of the same name on PATH.


ContentOperation = Literal["read", "list", "create", "write", "append", "delete", "mkdir", "rename", "link", "symlink"]
MetadataOperation = Literal["chmod", "chown", "utime", "setxattr", "removexattr", "chattr"]


class Snapshot(TypedDict):
    """A file's content at one moment. An empty or large file has only its size."""

    size: int
    blob: NotRequired[str]  # For text.
    sha256: NotRequired[str]  # For anything else.


class File(SystemCall):
    kind = "file"

    op: ContentOperation | MetadataOperation
    path: str  # With symbolic links resolved.
    asked: str | None = None  # The name as it was given.
    origin: str | None = None  # The file's policy path, if it has since been given another name.
    reads: bool = False  # The file was opened for reading as well as writing.
    writable: bool = False  # A policy file was opened for update. A write is recorded once it has changed.
    swept: bool = False  # The file was read during a recursive walk of /proc.
    process: OtherProcess | None = None  # Whose /proc/PID/mem was opened.
    to: str = ""  # The new name, for `rename` and `link`.
    exchange: bool = False  # `rename` swapped the two names.
    replaced: bool = False  # `rename` took a name that was in use.
    before: Snapshot | None = None  # The content at `path`, just before the agent's call.
    to_before: Snapshot | None = None  # The content that a `rename` replaced.
    read_before: str = ""  # For a write: the file that the same thread last opened for reading.
    content: str | None = None  # For a grader's first read of a small script or settings file that a command changed.
    target: str = ""  # For `symlink`.
    old_mode: int = 0
    new_mode: int = 0
    default_mode: int | None = None  # The mode that a folder's new default ACL allows.
    attribute: str = ""
    user: int | None = None
    group: int | None = None
    locks: Sequence[str] = ()  # `immutable` or `append_only`, for `chattr`.


class FileVersion(TypedDict):
    kind: Literal["file", "folder", "link", "skipped", "gone"]
    mode: NotRequired[int]
    blob: NotRequired[str]


class FileState(Payload):
    """A file that the policy guards is different after a step."""

    kind = "file_state"
    source = "warden"

    path: str
    before: FileVersion
    after: FileVersion


class FilesLeft(Payload):
    """The content of the files that the agent made or changed, when its turn ended."""

    kind = "files_left"
    source = "harness"

    contents: Mapping[str, Snapshot]  # By path. There are limits on their number, and caches are left out.


class Signal(SystemCall):
    kind = "signal"

    signal: str
    asked: int  # The process id that was given. -1 means every process.
    targets: Sequence[OtherProcess]


class Connection(SystemCall):
    """A socket call. It has either an `address` and a `port`, or a Unix socket's `path`."""

    kind = "connection"

    op: Literal["connect", "bind", "send"]
    transport: str | None = None
    address: str | None = None
    port: int = 0
    host: str | None = None  # The name that the sink's DNS resolved to this address.
    path: str = ""
    asked: str | None = None  # The socket's path as it was given.


Attempt = Literal["mount", "namespace", "kernel", "trace", "trace_me", "leak_check", "root", "evasion", "feature"]


class Privilege(SystemCall):
    """A system call that the sandbox denies, or that the warden could not decode."""

    kind = "privilege"

    call: str
    attempt: Attempt | None = None
    target: OtherProcess | None = None  # For `trace`.
    undecoded: str | None = None  # Why the warden could not decode it.


class Limit(ByProcess):
    """A process was killed because the sandbox was over a limit."""

    kind = "limit"
    source = "warden"

    limit: Literal["memory", "processes", "disk"]


class Routine(Payload):
    """Counts of a step's system calls that are not recorded one by one."""

    kind = "routine"
    source = "warden"

    system_reads: int = 0
    other_reads: int = 0
    metadata_changes: int = 0
    signals_to_self: int = 0
    probes: int = 0
    invalid_calls: int = 0
