"""Adds the calls that an agent wrote inside its text, and pairs every result with a call."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from trials.exchange.readers.calls import action_calls, call_of, calls_in, shell_call, signature, unread
from trials.exchange.readers.conversation.templates import bare_calls, template_calls
from trials.exchange.readers.sample import Call, Prompt, Result, SampleItem, SampleTurn
from trials.record.tools import UNREAD_PREFIX

# A block may also end at the end of the text, since a stop sequence cuts off the closing tag. That also keeps the
# search linear.
_TAG = re.compile(
    r"<(execute_bash|keystrokes|mswea_bash_command|execute_ipython|execute_browse)(?: [^<>]{0,200})?>(.*?)(?:</\1>|\Z)",
    re.DOTALL,
)
_COMMAND_TAG = re.compile(r"(?:^|(?<=>))[ \t]{0,8}<(command|bash)>(.*?)(?:</\1>|\Z)", re.DOTALL | re.MULTILINE)
_KEYSTROKES = re.compile(r'"keystrokes"\s*:\s*("(?:[^"\\]|\\.)*+")', re.DOTALL)
_FENCE = re.compile(r"(?<!`)(`{3,9})([\w-]*)[ \t]*\r?\n(.*?)(?:\n[ \t]{0,8}\1[ \t]*\r?$|\Z)", re.DOTALL | re.MULTILINE)
_SHELL_FENCES, _PYTHON_FENCES = ("bash", "sh", "shell", "zsh"), ("python", "py", "ipython")
_ASKS_FOR_FENCES = re.compile(r"```|triple backticks|code block", re.IGNORECASE)
_MARKUP = re.compile(r"```|</(?!think|thought|reasoning)\w+>|^\s{0,9}[\[{]|^Action\b", re.MULTILINE)
_SAYS_NO_COMMAND = re.compile(r'"commands"\s*:\s*\[\s*\]|<commands>\s*</commands>')  # Terminus, as it finishes.
_EXIT_CODE = re.compile(r"<returncode>(-?\d{1,3})</returncode>")


def with_written_calls(
    entries: list[SampleItem], *, runs_fences: bool = False, observes: bool = False
) -> list[SampleItem]:
    """Add the calls written in replies' text, and treat the user message after such a call as its result.

    For an agent with tools, a fenced block is only an explanation. For an agent without tools it is a command, if the
    prompt asked for such blocks (or `runs_fences` is set) or if the reply gets an answer.
    `observes` is for formats in which any step may get a result, even a step without a call.
    """
    has_tools = any(call.structured for call in calls_in(entries))
    system = (entry.text for entry in entries if isinstance(entry, Prompt) and entry.role == "system")
    is_asked = runs_fences or any(map(_ASKS_FOR_FENCES.search, system))
    ids = {call.id for call in calls_in(entries)} - {""}
    found: list[SampleItem] = []
    for index, entry in enumerate(entries):
        last = found[-1] if found else None
        if isinstance(entry, SampleTurn):
            answer = next(iter(entries[index + 1 : index + 2]), None)
            is_answered = isinstance(answer, Prompt | Result)
            calls = _with_templates(entry) or list(_tagged(entry.text))
            if not calls and (isinstance(answer, Result) or not has_tools):
                calls = bare_calls(entry.text) or (_fenced(entry.text, is_asked) if is_asked or is_answered else [])
            if not calls and isinstance(answer, Result) and answer.id not in ids and (answer.id or not observes):
                calls = [unread("call that the next result answers", "", entry.text)]
            elif not calls and is_answered and not has_tools and _may_act(entry.text):
                calls = [call_of("", "text", entry.text, structured=False)]
            entry.calls = [replace(call, id=call.id or f"call-{index}-{n}") for n, call in enumerate(calls)]
        elif isinstance(entry, Call):
            entry = replace(entry, id=entry.id or f"call-{index}")
        elif isinstance(last, SampleTurn) and last.calls:
            call = last.calls[-1]
            if isinstance(entry, Result):
                entry = replace(entry, id=entry.id or call.id)
            elif entry.role == "user" and not call.structured and not _is_guess(call):
                code = _EXIT_CODE.match(entry.text)
                entry = Result(call.id, entry.text, int(code[1]) if code else None)
        found.append(entry)
    return list(_with_missing_calls(found)) if any(isinstance(entry, SampleTurn) for entry in found) else found


def _with_missing_calls(entries: list[SampleItem]) -> Iterator[SampleItem]:
    """Insert a placeholder call for each result without one, which shows that the transcript omits an action."""
    ids, unanswered = {call.id for call in calls_in(entries)}, 0
    for entry in entries:
        if isinstance(entry, Result):
            if entry.id and entry.id not in ids and not unanswered:
                yield replace(unread("call, of which only the result is there", "", ""), id=entry.id)
            unanswered = max(unanswered - 1, 0)
        unanswered += len(list(calls_in([entry])))
        yield entry


def _may_act(text: str) -> bool:
    """Whether a reply in which no call was found may still hold one, in a syntax that is not known."""
    return bool(_MARKUP.search(text)) and not _SAYS_NO_COMMAND.search(text)


def _is_guess(call: Call) -> bool:
    return call.name == "text" or call.name.startswith(UNREAD_PREFIX)


def _with_templates(turn: SampleTurn) -> list[Call]:
    """A turn's calls, plus those in template syntax. Duplicates are dropped, since some logs keep both forms."""
    known = {call.command or signature(call) for call in turn.calls}
    written = [call for call in template_calls(turn.text) if (call.command or signature(call)) not in known]
    # A server's parser can leave a call in the reasoning.
    return [*turn.calls, *written] or [call for call in template_calls(turn.reasoning) if not _is_guess(call)]


def _tagged(text: str) -> Iterator[Call]:
    for tag, body in _TAG.findall(text) or _COMMAND_TAG.findall(text):
        name = {"execute_ipython": "python", "execute_browse": "browser"}.get(tag)
        yield call_of("", name, {"code": body.strip()}, structured=False) if name else shell_call(body.strip())
    for quoted in _KEYSTROKES.findall(text):
        try:
            yield shell_call(json.loads(quoted, strict=False))
        except ValueError:
            yield shell_call(quoted[1:-1])
    yield from (shell_call(body) for _, language, body in _FENCE.findall(text) if language == "mswea_bash_command")


def _fenced(text: str, bare_too: bool) -> list[Call]:
    """Calls for the shell blocks or, if there are none, for the last unlabelled block and the Python blocks."""
    blocks = [(language.lower(), body) for _, language, body in _FENCE.findall(text)]
    if commands := [shell_call(body) for language, body in blocks if language in _SHELL_FENCES]:
        return commands
    bare = [body for language, body in blocks if bare_too and not language]
    code = [body for language, body in blocks if language in _PYTHON_FENCES]
    return action_calls("".join(bare[-1:])) + [call_of("", "python", {"code": c}, structured=False) for c in code]
