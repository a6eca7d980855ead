"""Gives each of an agent program's requests its step and thread, and records what is new in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sandbox.session import Sandbox
from trials.engine.endpoints.base import parse_arguments
from trials.engine.gateway.attribution import Attribution
from trials.engine.gateway.conversation import Conversation
from trials.engine.gateway.requests.base import Entry, ProgramRequest
from trials.engine.gateway.threads import COMPACTION, SIDE, Hint, Threads
from trials.engine.gateway.transcript import RequestLog, prompt_events, result_event
from trials.engine.workspace import Workspace
from trials.record import kinds
from trials.record.events import Data


@dataclass(frozen=True)
class BegunStep:
    step: int
    thread: Conversation
    purpose: str
    items: list[Data]  # The history for the model.
    failed_tries: int

    @property
    def may_quote_calls(self) -> bool:
        """A summary may quote tool calls, and they must not be taken for calls that the server lost."""
        return self.purpose in (COMPACTION, SIDE)


class Steps:
    def __init__(self, workspace: Workspace, sandbox: Sandbox) -> None:
        self.threads = Threads()
        self.name = workspace.activity.model_name
        self.attribution = Attribution()
        self._workspace = workspace
        self._sandbox = sandbox
        self._journal = workspace.journal
        self._log = RequestLog(self._journal, self.name)
        self._scripted = sorted(workspace.instance.task.messages, key=lambda message: message.step)
        self._call_ids: set[str] = set()
        self._step_of_argument: dict[str, int] = {}  # For the calls that may start a sub-agent with that text.

    def begin(self, request: ProgramRequest, hint: Hint, check_limits: Callable[[int], None]) -> BegunStep:
        """Finish the step whose tool results this request carries, and begin the next."""
        entries, is_first = list(request.entries()), not self._journal.step
        task = next((entry for entry in reversed(entries) if entry.role == "user"), None)
        started_by = self._step_of_argument.get(task.text.strip()) if task else None
        thread = self.threads.thread_of(
            entries, hint, has_tools=bool(request.tool_names()), is_delegated=started_by is not None
        )
        purpose, is_new = hint.purpose or thread.purpose, not thread.entries
        event = self._request_event(thread, purpose, entries)
        if is_new and purpose and started_by:
            event.started_by = started_by
        results = thread.results_in(entries)
        new = thread.take(entries)
        self._record_results(results, new)
        prompts = [entry for entry in new if entry.role not in ("tool", "assistant")]
        prompts += [task] if is_new and task and task not in prompts else []
        if is_first:
            self._record_prompts(prompts, 0)

        # A call that got no reply is made again in the same step.
        failed = thread.failed
        step = failed.step if failed else self._journal.step + 1
        check_limits(step)
        self._sandbox.begin_step(max(step, self._journal.step))
        self._workspace.record_changes(self._sandbox)
        while thread.running:
            self.attribution.end(thread.running.pop())
        self._journal.step, thread.failed = max(step, self._journal.step), None
        thread.in_flight.add(step)
        if not is_first:
            self._record_prompts(prompts, step)
        while not purpose and self._scripted and self._scripted[0].step <= step:
            thread.interject(request, text := self._scripted.pop(0).text)
            self._journal.add(kinds.Prompt(role="user", text=text), step)
        items = thread.items_to_send(request, is_passing=purpose == COMPACTION)
        self._log.add(event, request, items, step)
        return BegunStep(step, thread, purpose, items, failed.tries if failed else 0)

    def replied(self, thread: Conversation, step: int, text: str, calls: Sequence[kinds.ToolCall]) -> None:
        """Note a stored turn, just before the program gets it."""
        thread.last_reply = Entry("assistant", call_id=calls[-1].id) if calls else Entry("assistant", text)
        for call in calls:
            thread.unanswered[call.id] = step
            self._call_ids.add(call.id)
            values = () if call.command else (parse_arguments(call.arguments) or {}).values()
            self._step_of_argument |= {value.strip(): step for value in values if isinstance(value, str)}
        if calls:
            thread.running.append(step)
            self.attribution.begin(step, calls)

    @staticmethod
    def _request_event(thread: Conversation, purpose: str, entries: Sequence[Entry]) -> kinds.Request:
        event = kinds.Request()
        if thread.number:
            event.thread = thread.number
        if purpose:
            event.purpose = purpose
        earlier_replies = {entry for entry in thread.entries if entry.role == "assistant"}
        if purpose != COMPACTION and not earlier_replies.issubset(entries):
            event.shortened = True
        return event

    def _record_results(self, answers: Sequence[tuple[Entry, int]], new: Sequence[Entry]) -> None:
        """Each goes in the step of its call. One that the program rewrote, or copied from elsewhere, is skipped."""
        unasked = [(entry, None) for entry in new if entry.role == "tool" and entry.call_id not in self._call_ids]
        for result, step in (*answers, *unasked):
            self._journal.add(result_event(result, self.name), step)

    def _record_prompts(self, prompts: Sequence[Entry], step: int) -> None:
        for event in prompt_events(prompts, self._workspace.instance.task.prompt, self.name):
            self._journal.add(event, step)
