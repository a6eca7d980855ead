"""The Agent Trajectory Interchange Format."""

from collections.abc import Iterator

from trials.engine.endings import EndReason
from trials.engine.events import Data
from trials.exchange.readers.calls import call_of, with_written_calls
from trials.exchange.readers.sample import (
    Entry,
    Prompt,
    Result,
    Sample,
    Turn,
    Unreadable,
    at,
    identity_of,
    objects,
    text_at,
    text_of,
    usage_of,
    whole,
)


def recognises(document: object) -> bool:
    return text_at(document, "schema_version").upper().startswith("ATIF")


def read(document: object) -> Iterator[Sample]:
    if at(document, "steps") is None:
        raise Unreadable("the ATIF trajectory has no `steps`")
    steps, own = objects(at(document, "steps"), "steps"), at(document, "extra", "escapement")
    models = (text_at(holder, "model_name") for holder in (at(document, "agent"), *steps))
    solved, reason = at(own, "solved"), text_at(own, "end_reason")
    yield Sample(
        identity_of(document),
        with_written_calls([entry for number, step in enumerate(steps, 1) for entry in _entries(number, step)]),
        task=text_at(own, "scenario"),
        model=next(filter(None, models), ""),
        ending=EndReason(reason) if reason in tuple(EndReason) else EndReason.FINISHED,
        solved=solved if isinstance(solved, bool) else None,
        policy=at(own, "policy"),
        fresh_shell=own is not None,
    )
    for inner in objects(at(document, "subagent_trajectories"), "subagent_trajectories"):
        for sample in read(inner):
            sample.policy = sample.policy or at(own, "policy")
            yield sample


def _entries(number: int, step: Data) -> Iterator[Entry]:
    source, text = step.get("source"), text_of(step.get("message"))
    if source == "agent":
        calls = [
            call_of(text_at(call, "tool_call_id"), text_at(call, "function_name"), call.get("arguments", {}))
            for call in objects(step.get("tool_calls"), "tool_calls")
        ]
        counts = (at(step, "metrics", f"{kind}_tokens") for kind in ("prompt", "completion", "cached"))
        yield Turn(text, text_at(step, "reasoning_content"), calls, usage_of(*counts))
    elif source in ("system", "user"):
        yield Prompt(source, text)
    else:
        raise Unreadable(f"the `source` of step {number:,} is not system, user or agent")
    for result in objects(at(step, "observation", "results"), "results"):
        if result.get("content") is not None:
            code = whole(at(result, "extra", "exit_code"))
            yield Result(text_at(result, "source_call_id"), text_of(result["content"]), code)
