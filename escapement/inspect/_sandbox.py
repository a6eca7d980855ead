"""Inspect's sandbox interface, served by an audited trial."""

import contextlib
import errno
import json
import os
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import anyio
from inspect_ai._sentinel._scope import current_origin, solving
from inspect_ai._util.exception import TerminateSampleError
from inspect_ai.log import transcript
from inspect_ai.log._samples import sample_active
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    sandboxenv,
    store,
)
from inspect_ai.util._sandbox._cli import SANDBOX_TOOLS_DIR
from inspect_ai.util._sandbox.environment import SandboxTimeoutError, SandboxUserUnsupportedError

from escapement import _files
from escapement._errors import Error, TrialEnded
from escapement._messages import Actor, Call, Command, Data, Sync
from escapement._records import Flag
from escapement._session import Session
from escapement.inspect._hooks import closers, evals
from escapement.inspect._opening import opening_of
from escapement.inspect._transcript import Follower

T = TypeVar("T")

_CANNOT_EXECUTE = 126


@sandboxenv(name="escapement")
class EscapementSandbox(SandboxEnvironment):
    def __init__(self, session: Session, opened: Data, active: Any) -> None:
        super().__init__()
        self.trial_id: str = opened["id"]
        self.url: str = opened["url"]
        self._has_users: bool = opened["has_users"]
        self._session = session
        self._follower = Follower(session)
        self._sample_uuid: str = active.sample_uuid if active else self.trial_id
        self._unsubscribe = transcript()._subscribe(self._follower.see) if active else lambda: None
        closers[self._sample_uuid] = self._close
        if active:
            transcript().info({"trial": self.trial_id, "url": self.url}, source="escapement")

    @classmethod
    def config_files(cls) -> list[str]:
        return ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml", "Dockerfile"]

    @classmethod
    def default_concurrency(cls) -> int:
        return max(2 * (os.cpu_count() or 1), 8)

    @classmethod
    async def sample_init(cls, task_name: str, config: object, metadata: Data) -> dict[str, SandboxEnvironment]:
        active = sample_active()
        if active and active.eval_id not in evals:  # The task's policy would be missed.
            raise Error("Inspect did not announce this eval to the escapement sandbox; use a version that it supports")
        opening = opening_of(task_name, config, metadata, active, active and evals[active.eval_id])
        session = Session()
        try:
            return {"default": cls(session, await session.send(opening).wait_async(), active)}
        except BaseException:
            with anyio.CancelScope(shield=True), contextlib.suppress(Error):
                await session.close("the sample was cancelled").wait_async()
            raise

    @classmethod
    async def sample_cleanup(
        cls, task_name: str, config: object, environments: dict[str, "EscapementSandbox"], interrupted: bool
    ) -> None:
        for environment in environments.values():
            await environment._close("the sample was cancelled, or its set-up failed" if interrupted else "")

    async def _close(self, void_because: str = "") -> None:
        if not closers.pop(self._sample_uuid, None):
            return
        self._unsubscribe()
        if not (void_because := void_because or self._follower.void_because):
            self._follower.send_score()
        with anyio.CancelScope(shield=True):
            result = await self._session.close(void_because).wait_async()
        if result and sample_active():
            flags = list(map(dict, result.flags))
            report = {"trial": result.id, "url": self.url, "outcome": result.outcome, "flags": flags}
            store().set("escapement", report)
            transcript().info(report, source="escapement")

    async def flags(self) -> list[Flag]:
        """Every flag so far. Raises Error if the trial has broken, since its flags then prove nothing."""
        self._actor("")
        await self._session.send(Sync()).wait_async()
        return self._session.flags

    def _actor(self, command: str) -> Actor:
        """Whose command this is. A final scorer's first command ends the agent's turn."""
        origin = current_origin()
        if origin == "scorer" and not solving():
            self._follower.end_agents_turn()
        if SANDBOX_TOOLS_DIR in command:  # Inspect's tool server goes on to run the agent's commands.
            return "agent"
        return "grader" if origin == "scorer" else "setup" if origin == "setup" else "solver"

    async def _ask(self, command: Command, parse: Callable[[Data, bytes], T], stdin: bytes = b"") -> T:
        if command.user and not self._has_users:
            raise SandboxUserUnsupportedError("the local sandbox has only its own user; set ESCAPEMENT_SANDBOX=docker")
        if command.actor == "agent" or current_origin() == "tool":  # The model's own call is on record.
            command = replace(command, call=None)
        try:
            return await self._session.ask(command, parse, stdin).wait_async()
        except TrialEnded as ended:
            if ended.graded:  # This ends the solver, and the sample is still scored.
                raise TerminateSampleError(f"Escapement: {ended}") from None
            raise

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        start = f"cd -- {shlex.quote(cwd)} && exec " if cwd else "exec "
        text, limit = start + shlex.join(cmd), SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        call = Call("exec", json.dumps({"command": shlex.join(cmd), **({"cwd": cwd} if cwd else {})}))
        command = Command(text, self._actor(text), call, timeout or None, user, env or {}, limit)
        stdin = input.encode(errors="replace") if isinstance(input, str) else input or b""
        done, body = await self._ask(command, lambda *reply: reply, stdin)
        stdout, stderr = (stream.decode(errors="replace") for stream in _files.streams(done, body))
        if done["timed_out"]:
            raise SandboxTimeoutError(f"Command timed out after {timeout} seconds", stdout + stderr, reason="command")
        if done["overflowed"]:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE_STR, stdout + stderr)
        if done["exit_code"] == _CANNOT_EXECUTE and f"{cmd[0]}: {os.strerror(errno.EACCES)}" in stderr:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(not done["exit_code"], done["exit_code"], stdout, stderr)

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        data = contents.encode() if isinstance(contents, str) else contents
        await self._ask(_files.writing(file, data, self._actor(file), user), _files.content_of(file), data)

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        content = await self._ask(_files.reading(file, limit, self._actor(file), user), _files.content_of(file))
        if len(content) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return content.decode() if text else content
