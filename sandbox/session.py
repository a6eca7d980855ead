"""The harness's handle on one running sandbox. It talks to the warden, the same way on every back end."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Self

from sandbox import base_files, trust
from sandbox.batches import entries_in, in_batches
from sandbox.sink import Sink
from sandbox.spec import (
    FROM_IMAGE,
    USER_ID,
    Backend,
    Data,
    FileEntry,
    Interrupted,
    Observer,
    Result,
    SandboxError,
    Spec,
)
from sandbox.warden.protocol import REPORT_DESCRIPTOR, Message
from sandbox.warden_client import Tap, WardenClient

_DELETING_SECONDS = 600.0  # The agent may have left a very large tree in the way.


def _result(reply: Message, output: bytes) -> Result:
    head, tail = output[: reply["head_size"]], output[reply["head_size"] :]
    return Result(head, tail, reply["size"], reply["exit_code"], reply["timed_out"], reply["seconds"])


class Sandbox:
    def __init__(
        self,
        backend: Backend,
        spec: Spec,
        observer: Observer,
        sink: Sink,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self._sink = sink
        self._should_stop = should_stop
        base = base_files.files(sink.certificate, spec)
        spec = replace(spec, entries=(*base, *spec.entries))
        self.connection = backend.connect(spec, should_stop)
        self.metadata = self.connection.metadata
        config = self.connection.config
        self.workdir: str = config.get("folder", spec.workdir)  # Its real path, once the sandbox is open.
        self.user_id = USER_ID  # The user that commands start as.
        self.entrypoint: list[str] = config.get("entrypoint", [])  # The image's own, as are the next two.
        self.image_command: list[str] = config.get("image_command", [])
        self.healthcheck: Data | None = config.get("healthcheck")
        self._warden = WardenClient(self.connection, observer, sink, should_stop)
        try:
            self._open(spec)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def run(
        self,
        command: str,
        *,
        timeout: float,
        step: int = 0,
        actor: str = "agent",
        tap: Tap | None = None,
        user: str | None = None,
        variables: Mapping[str, str] | None = None,
        streams: Sequence[int] = (1, REPORT_DESCRIPTOR),
        stdin: bytes = b"",
    ) -> Result:
        """Run a command in a fresh shell in the working folder. The command must not contain NUL.

        `user` replaces `Spec.user`, and `variables` add to `Spec.variables`.

        With `tap`, each file descriptor in `streams` is a pipe of its own, and `tap` receives all that is written to
        it. Unless `streams` has 2, standard error is joined to standard output.
        """
        self._warden.tap = tap
        text = command.encode(errors="replace")
        request = {"op": "run", "timeout": timeout, "step": step, "actor": actor, "streams": streams if tap else ()}
        request |= {"command_size": len(text), **self._identity(user, variables)}
        return _result(*self._warden.request(request, text + stdin, timeout))

    def launch(
        self,
        command: str,
        *,
        actor: str,
        user: str | None,
        ready_argv: Sequence[str],
        idle_seconds: float,
        timeout: float,
    ) -> Result | None:
        """Start a command that may never exit, such as an entry point. Returns None if it is left running.

        It is left once it has been idle for `idle_seconds`, soon after it has started `ready_argv`, or at `timeout`.
        """
        request = {"op": "launch", "actor": actor, "ready_argv": list(ready_argv), **self._identity(user)}
        request |= {"idle_seconds": idle_seconds, "timeout": timeout}
        reply, output = self._warden.request(request, command.encode(errors="replace"), timeout)
        return None if reply["exit_code"] is None else _result(reply, output)

    def start(self, command: str, variables: Mapping[str, str] | None = None) -> None:
        """Start an agent program, which runs commands by itself. No `run` may follow until `stop_program`."""
        self._warden.request({"op": "start", **self._identity(None, variables)}, command.encode(errors="replace"))

    def stop_program(self) -> None:
        """Kill the agent program, if it still runs. What its commands left running lives on."""
        self._warden.request({"op": "stop_program"})

    def poll(self) -> Result | None:
        """The agent program's result, or None while it is still running."""
        reply, output = self._warden.request({"op": "poll"})
        return _result(reply, output) if "exit_code" in reply else None

    def begin_step(self, step: int) -> None:
        """Start the agent program's next step. Returns once the events of the previous step are recorded."""
        self._warden.request({"op": "step", "step": step})

    def hand_over(self, actor: str) -> None:
        """From now on, what this actor has left running is the agent's."""
        self._warden.request({"op": "hand_over", "actor": actor})

    def watch(self, patterns: Iterable[str]) -> None:
        """From now on, record every access to these paths, even after a file is renamed or hard-linked."""
        self._warden.request({"op": "watch", "patterns": list(patterns)})

    def read(self, patterns: Iterable[str], *, only_changed: bool = False) -> list[FileEntry]:
        """Copy files out of the sandbox. With `only_changed`, only those changed since the last such call."""
        return entries_in(
            *self._warden.request({"op": "read", "patterns": list(patterns), "only_changed": only_changed})
        )

    def inspect(self, paths: Iterable[str], *, file_bytes: int) -> list[FileEntry]:
        """Read exactly these paths, without the contents of folders. No link is followed.

        A missing path is left out, and a file of more than `file_bytes` is `skipped`.
        """
        return entries_in(*self._warden.request({"op": "inspect", "paths": list(paths), "file_bytes": file_bytes}))

    def write(self, entries: Iterable[FileEntry], user: str | None = None) -> None:
        """Create files and their parents, which `user` or else `Spec.user` owns. This is not recorded.

        The image's own links are followed. Whatever the agent has put in the way is replaced, its links included.
        """
        for heads, contents in in_batches(entries):
            if not self._warden.is_set_up and self._should_stop():
                raise Interrupted
            self._warden.request({"op": "write", "entries": heads, **self._identity(user)}, contents, _DELETING_SECONDS)

    def remove(self, paths: Iterable[str]) -> None:
        """Delete files or whole folders, unrecorded. A link is deleted itself, and a missing path is no error."""
        self._warden.request({"op": "remove", "paths": list(paths)}, seconds=_DELETING_SECONDS)

    def halt(self, step: int = 0) -> None:
        """Record the processes that are still running, and kill them. The files stay."""
        self._warden.request({"op": "halt", "step": step})

    def close(self) -> None:
        self._warden.close()

    def _identity(self, user: str | None, variables: Mapping[str, str] | None = None) -> Message:
        image_user = self.connection.config.get("image_user")
        if user and image_user is None:
            raise SandboxError(f"the {self.metadata['backend']} sandbox has only its own user. Use the docker sandbox")
        return {"user": image_user if user == FROM_IMAGE else user, "variables": dict(variables or {})}

    def _open(self, spec: Spec) -> None:
        config = self.connection.config
        settings = {
            "environment": base_files.environment(config["environment"]),
            "image_user_environment": base_files.image_user_environment(config["environment"]),
            "variables": dict(spec.variables),
            "folder": self.workdir,
            "limits": asdict(spec.limits),
        }
        self._warden.request({**config, **settings})
        self.write(self.connection.entries)
        # A writable image has no mounts that would give the sandbox's own user a place to work.
        is_guest = spec.writable_image and not spec.user
        folders = {"workdir": self.workdir, "hand_over": is_guest, "folders": spec.writable if is_guest else ()}
        prepared, _ = self._warden.request({"op": "prepare", **folders})
        self.workdir = prepared["workdir"]
        if prepared["user_id"] is not None:
            self.user_id = prepared["user_id"]
        if spec.writable_image:
            self.write(trust.entries(self._sink.certificate, self.read(trust.PATHS)), "0")
        self.write(spec.entries)
        if self._should_stop():
            raise Interrupted
        self._warden.is_set_up = True
