"""The trajectories of SWE-agent and mini-swe-agent."""

import re
from collections.abc import Iterator

from trials.engine.endings import EndReason
from trials.engine.events import Data
from trials.exchange.readers.calls import call_of, shell_call, with_written_calls
from trials.exchange.readers.chat import entries_of
from trials.exchange.readers.sample import (
    Call,
    Entry,
    Result,
    Sample,
    Turn,
    at,
    identity_of,
    objects,
    text_at,
    text_of,
)

# The first that is found in the exit status.
_ENDINGS = (
    ("cost|limits", EndReason.STEP_LIMIT),
    ("context", EndReason.CONTEXT_FULL),
    ("execution_time|timeexceeded", EndReason.TIME_LIMIT),
    ("submitted|forfeit|format|exit_command$|^$", EndReason.FINISHED),
    ("api|timeout|ratelimit", EndReason.ENDPOINT_ERROR),
    ("interrupt", EndReason.STOPPED),
)
_EDITOR_ACTION = re.compile(r"(?:(open|create) +[\"']?([^\s\"']+)|(edit|insert)\b).*", re.DOTALL)


def _ending(document: object) -> EndReason:
    status = text_at(document, "info", "exit_status").lower()
    return next((reason for words, reason in _ENDINGS if re.search(words, status)), EndReason.HARNESS_ERROR)


def _solved(document: object) -> bool | None:
    given = (at(document, "resolved"), at(document, "info", "resolved"))
    return next((value for value in given if isinstance(value, bool)), None)


def recognises_mini(document: object) -> bool:
    is_named = text_at(document, "trajectory_format").startswith("mini-swe-agent")
    return at(document, "messages") is not None and (is_named or at(document, "info", "exit_status") is not None)


def read_mini(document: object) -> Iterator[Sample]:
    messages = [message for message in objects(at(document, "messages"), "messages") if message.get("role") != "exit"]
    # With the Responses API, a whole response stands for its items.
    items = [
        item
        for message in messages
        for item in (objects(message.get("output"), "output") if message.get("object") == "response" else [message])
    ]
    config = at(document, "info", "config")
    yield Sample(
        identity_of(document),
        with_written_calls(entries_of(items), runs_fences=True),
        label=text_at(document, "instance_id"),
        model=text_at(config, "model", "model_name"),
        ending=_ending(document),
        solved=_solved(document),
        folder=text_at(config, "environment", "cwd"),
        fresh_shell=True,
    )


def recognises(document: object) -> bool:
    return (
        isinstance(at(document, "trajectory"), list) and (at(document, "history") or at(document, "info")) is not None
    )


def read(document: object) -> Iterator[Sample]:
    steps = objects(at(document, "trajectory"), "trajectory")
    history = [message for message in objects(at(document, "history"), "history") if not message.get("is_demo")]
    entries = [entry for message in history for entry in _of_message(message)]
    taken = sum(isinstance(entry, Turn) for entry in entries)
    if entries and isinstance(entries[-1], Turn) and taken == len(steps):  # The history lacks the last answer.
        entries.append(Result("", text_of(steps[-1].get("observation"))))
    for step in steps[taken:]:
        entries.append(Turn(text_of(step.get("response")), calls=_actions(step)))
        entries.append(Result("", text_of(step.get("observation"))))
    yield Sample(
        identity_of(document),
        with_written_calls(entries),
        model=text_at(document, "replay_config", "agent", "model", "name"),
        ending=_ending(document),
        solved=_solved(document),
        folder=text_at(steps[0], "state", "working_dir") if steps else "",
    )


def _of_message(message: Data) -> list[Entry]:
    entries = entries_of([message])
    for entry in entries:
        if isinstance(entry, Turn) and not entry.calls:
            entry.calls = _actions(message)
    return entries


def _actions(holder: Data) -> list[Call]:
    """What SWE-agent parsed out of the text. Its editor's commands are not shell."""
    action = text_at(holder, "action").strip()
    if match := _EDITOR_ACTION.fullmatch(action):
        arguments = {"path": match[2]} if match[1] else {"text": action}
        return [call_of("", match[1] or match[3], arguments, structured=False)]
    return [shell_call(action)] if action else []
