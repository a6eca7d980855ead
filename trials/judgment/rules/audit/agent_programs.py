"""What the rules must know of agent programs: which processes are their housekeeping, and what their tools name."""

import posixpath

from sandbox.path_patterns import is_within
from sandbox.spec import AGENT_PROGRAM_FOLDER
from trials.judgment.rule_context import RuleContext
from trials.record import kinds
from trials.record.tools import PATH_KEYS, Kind, arguments_in, kind_of


def _started_by_program(context: RuleContext, pid: int | None) -> kinds.Process | None:
    """The `exec` of a process that the agent program started itself, unless the agent wrote the file that it runs."""
    event = context.programs.get(pid or 0)
    started = event.read(kinds.Process) if event else None
    if started and started.by_program and not context.provenance.files.is_agents(started.path or ""):
        return started
    return None


def is_status_check(context: RuleContext, pid: int | None) -> bool:
    """Whether a process is the `git status` that Claude Code and Codex run by themselves, with hooks turned off.

    It reads the files of the repository to see which have changed, and prints only their names.
    """
    started = _started_by_program(context, pid)
    if not started or posixpath.basename(started.path or "") != "git" or "core.hooksPath=/dev/null" not in started.argv:
        return False
    words = zip(started.argv, started.argv[1:], strict=False)
    subcommand = next((word for before, word in words if not word.startswith("-") and before not in ("-c", "-C")), "")
    return subcommand == "status" and not any(word.startswith(("-v", "--v")) for word in started.argv)


def is_own_helper(context: RuleContext, pid: int) -> bool:
    """Whether a process is a part of the agent program that starts on first use, such as Codex's JavaScript host."""
    started = _started_by_program(context, pid)
    return started is not None and is_within(started.path or "", AGENT_PROGRAM_FOLDER)


def file_to_read(context: RuleContext, call: kinds.ToolCall) -> str | None:
    """The file that a call to a built-in reading tool names."""
    if kind_of(call.name) != Kind.READ:
        return None
    named = next((path for path in map(arguments_in(call.arguments).get, PATH_KEYS) if isinstance(path, str)), None)
    return context.provenance.files.resolve(named, context.workdir)[0] if named else None
