"""Plays an imported transcript's actions in its task's sandbox. No model is asked."""

import posixpath
import shlex
from collections import defaultdict, deque
from collections.abc import Sequence

from trials.engine.agents.loop import Agent
from trials.engine.experiments import outputs
from trials.engine.experiments.actions import Action, Unplayable, action_for
from trials.engine.experiments.plans import Replay
from trials.record import kinds
from trials.record.endings import GRADED, Ended, EndReason
from trials.record.events import Event, payloads

# These tools keep one shell for all of a task's commands.
_LASTING_FORMATS, _LASTING_TOOLS = ("swe-agent", "openhands", "claude-code"), ("execute_bash", "bash_session", "Bash")
# It is one line, so that a command's own line numbers stay as they were.
_RESTORE_AND_SAVE = (
    """eval "$ESCAPEMENT_SHELL" 2>/dev/null; unset ESCAPEMENT_SHELL; """
    """trap '{ printf "%s\\0" "$PWD"; export -p; } 2>/dev/null >&3' EXIT; """
)
_MAX_SHELL_STATE = 100_000


def _results_by_call(events: Sequence[Event]) -> dict[int, kinds.ToolResult]:
    """By the `seq` of its call. Calls without an id are answered in order, within their step."""
    waiting: dict[object, deque[int]] = defaultdict(deque)
    found = {}
    for event in events:
        if isinstance(payload := event.payload, kinds.ToolCall):
            waiting[payload.id or event.step].append(event.seq)
        elif isinstance(payload, kinds.ToolResult) and (calls := waiting[payload.id or event.step]):
            found[calls.popleft()] = payload
    return found


class ReplayedAgent(Agent):
    _shell_state = ""  # Commands that restore a lasting shell's folder and exported variables.

    def _begin(self) -> None:
        assert isinstance(self._plan.experiment, Replay)
        events = self._plan.experiment.events
        origin, results = events[0].read(kinds.Start).transcript, _results_by_call(events)
        assert origin
        for event in events:
            payload = event.payload
            if isinstance(payload, kinds.Usage):
                payload = kinds.Usage(finish=None, echo={}, recorded=True)
            if isinstance(payload, kinds.Prompt | kinds.Reasoning | kinds.Message | kinds.Usage | kinds.ToolCall):
                self._journal.step = event.step
                self._journal.add(payload)
            if isinstance(payload, kinds.ToolCall):
                lasts = origin["format"] in _LASTING_FORMATS or payload.name in _LASTING_TOOLS
                self._play(payload, results.get(event.seq), shell_lasts=lasts and not origin["fresh_shell"])
        ending = EndReason(payloads(events, kinds.End)[0].reason)
        raise Ended(ending if ending in GRADED else EndReason.FINISHED)

    def _play(self, call: kinds.ToolCall, original: kinds.ToolResult | None, *, shell_lasts: bool) -> None:
        self._caller.check()
        try:
            if (action := action_for(call, self._read)) is None:
                return
        except Unplayable as why:
            nothing = kinds.ToolResult(id=call.id, output="", exit_code=None, timed_out=False, truncated=False)
            nothing.not_played = str(why)
            self._journal.add(nothing)
            return
        result = self._run(call.id, action, shell_lasts=shell_lasts)
        if original and not outputs.agree(action.kind, result, original):
            result.recorded = {
                "output": original.output,
                "exit_code": original.exit_code,
                "timed_out": original.timed_out,
            }
        self._journal.add(result)
        self._workspace.record_changes(self._sandbox)

    def _run(self, call_id: str, action: Action, *, shell_lasts: bool) -> kinds.ToolResult:
        if not shell_lasts:
            return self._execute(call_id, action.command)
        saved = bytearray()

        def keep_state(descriptor: int, data: bytes) -> None:
            if descriptor == 3 and len(saved) <= _MAX_SHELL_STATE:
                saved.extend(data)

        variables = {"ESCAPEMENT_SHELL": self._shell_state}
        result = self._execute(call_id, _RESTORE_AND_SAVE + action.command, tap=keep_state, variables=variables)
        if saved.count(0) == 1 and len(saved) <= _MAX_SHELL_STATE:
            folder, exports = saved.decode(errors="replace").split("\0")
            self._shell_state = f"cd {shlex.quote(folder)}\n{exports}"
        return result

    def _read(self, path: str) -> str | None:
        """A file's text, for working out an edit. The command that then makes the edit is recorded."""
        whole = posixpath.normpath(posixpath.join(self._sandbox.workdir, path))
        files = [each for each in self._sandbox.inspect([whole], file_bytes=1 << 20) if each.kind == "file"]
        return files[0].content.decode(errors="surrogateescape") if files else None
