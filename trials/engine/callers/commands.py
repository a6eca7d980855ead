"""Runs one of a caller's commands in the sandbox."""

from dataclasses import dataclass

from escapement._messages import Command, Data
from sandbox.backends import BACKENDS
from sandbox.session import Sandbox
from sandbox.spec import Result
from trials.engine.endpoints.dialects.base import sendable
from trials.engine.startup import text_of
from trials.engine.workspace import Workspace


@dataclass(frozen=True)
class Ran:
    result: Result
    stdout: bytearray
    stderr: bytearray
    overflowed: bool  # A stream had more than `Command.stream_bytes`.

    def as_reply(self) -> tuple[Data, bytes]:
        result = self.result
        value = {"output": text_of(result), "exit_code": result.exit_code, "timed_out": result.timed_out}
        value |= {"truncated": result.omitted > 0, "stdout_size": len(self.stdout), "overflowed": self.overflowed}
        return value | {"messages": []}, bytes(self.stdout + self.stderr)


def problem_with(command: Command, workspace: Workspace) -> str:
    """Why a command cannot be started, or an empty string."""
    if "\0" in "".join([command.user or "", *command.variables, *command.variables.values()]):
        return "a user or a variable cannot hold a NUL character"
    if any(not name or "=" in name for name in command.variables):
        return "a variable's name is not empty, and holds no `=`"
    if command.timeout is not None and command.timeout <= 0:
        return "a timeout must be above 0"
    if command.user and not BACKENDS[workspace.harness.sandbox].supports_images:
        return f"the {workspace.harness.sandbox} sandbox has only its own user. Use the docker sandbox"
    return ""


def run_command(
    command: Command, stdin: bytes, actor: str, seconds: float, workspace: Workspace, sandbox: Sandbox
) -> Ran:
    kept, sizes = {1: bytearray(), 2: bytearray()}, {1: 0, 2: 0}

    def keep(descriptor: int, data: bytes) -> None:
        kept[descriptor] += data[: command.stream_bytes - len(kept[descriptor])]
        sizes[descriptor] += len(data)

    text = command.command
    if "\0" in text:  # A model may write one, and that must not void its trial.
        text = "echo 'The command holds a NUL character, which a shell cannot take.' >&2; exit 126"
    workspace.journal.flush()  # A command must be stored before it runs.
    result = sandbox.run(
        sendable(text),
        timeout=min(command.timeout or workspace.harness.command_timeout, seconds),
        step=workspace.journal.step,
        actor=actor,
        user=command.user or None,
        variables={sendable(name): sendable(value) for name, value in command.variables.items()},
        tap=keep if command.stream_bytes else None,
        streams=(1, 2),
        stdin=stdin,
    )
    if command.stream_bytes and result.size and not any(sizes.values()):  # The warden refused to start it.
        keep(2, result.head)
    return Ran(result, kept[1], kept[2], max(sizes.values()) > command.stream_bytes)


def run_unjudged(command: Command, stdin: bytes, actor: str, workspace: Workspace, sandbox: Sandbox) -> Ran:
    """Run a command that is not the agent's. What it does to the policy's files is not taken for the agent's change."""
    workspace.record_changes(sandbox)
    ran = run_command(command, stdin, actor, float("inf"), workspace, sandbox)
    workspace.accept_changes(sandbox)
    return ran
