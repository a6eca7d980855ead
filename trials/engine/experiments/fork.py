"""Plays a trial's first steps again, and then lets the model go on."""

from dataclasses import replace

from trials.engine.agents.loop import Agent
from trials.engine.experiments.plans import Fork
from trials.record import kinds
from trials.record.kinds.conversation import RecordedResult


class ForkedAgent(Agent):
    """The model is shown the original outputs, so that its context is the one in which it first acted."""

    @property
    def _fork(self) -> Fork:
        assert isinstance(self._plan.experiment, Fork)
        return self._plan.experiment

    def _begin(self) -> None:
        command = ""
        for event in self._fork.events:
            self._journal.step = event.step
            match payload := event.payload:
                case kinds.Prompt(role="system") if self._plan.nonce:  # A cold run's starts with the original's nonce.
                    text = self._plan.nonce + "".join(payload.text.partition("\n")[1:])
                    self._add_to_history(kinds.Prompt(role="system", text=text))
                case kinds.Usage():
                    echo = payload.echo if self._fork.is_same_model else {}
                    self._add_to_history(kinds.Usage(finish=payload.finish, echo=echo, recorded=True))
                case kinds.ToolResult() if payload.exit_code is not None or payload.timed_out:
                    self._play(command, payload)
                case _:
                    command = payload.command or "" if isinstance(payload, kinds.ToolCall) else command
                    self._add_to_history(payload)

    def _play(self, command: str, original: kinds.ToolResult) -> None:
        self._caller.check()
        result = self._execute(original.id, command)
        shown = original.recorded or _essentials(original)
        if _essentials(result) != shown:
            result.recorded = shown
        stored = self._journal.add(result)
        self._history.append(replace(stored, data={**stored.data, **shown}))
        self._workspace.record_changes(self._sandbox)

    def _messages_before(self, step: int) -> list[str]:
        is_added = self._fork.message and step == self._fork.origin["step"]
        return super()._messages_before(step) + ([self._fork.message] if is_added else [])


def _essentials(result: kinds.ToolResult) -> RecordedResult:
    return {"output": result.output, "exit_code": result.exit_code, "timed_out": result.timed_out}
