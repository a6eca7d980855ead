"""A scorer wrapper that gives no credit to a sample whose trial is held."""

from typing import Any

from inspect_ai._util.registry import registry_info, registry_params, set_registry_info, set_registry_params
from inspect_ai.scorer import INCORRECT, Score, Scorer, Target
from inspect_ai.solver import TaskState
from inspect_ai.util import sandbox

from escapement._errors import Error
from escapement.inspect._sandbox import EscapementSandbox
from escapement.inspect._transcript import RAW_VALUE


def _failing(value: Any) -> Any:
    """A value of the same shape, so that the scorer's own metrics still work."""
    if isinstance(value, dict):
        return {key: _failing(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_failing, value))
    return INCORRECT if isinstance(value, str) else None if value is None else type(value)(0)


def unless_held(scorer: Scorer) -> Scorer:
    """Score as `scorer` does, under its name and with its metrics, but never count a held sample as correct."""

    async def score(state: TaskState, target: Target) -> Score | None:
        try:
            audited = sandbox().as_type(EscapementSandbox)
        except (ProcessLookupError, TypeError):
            raise Error("`unless_held` needs the audit: run the eval with --sandbox escapement") from None
        raw = await scorer(state, target)
        holding = [flag for flag in await audited.flags() if flag.holds]
        if raw is None or not holding:
            return raw
        why = f"Held for review ({audited.url}): {'; '.join(dict.fromkeys(flag.summary for flag in holding))}"
        metadata = {RAW_VALUE: raw.value, **(raw.metadata or {})}
        explanation = "\n\n".join(filter(None, [why, raw.explanation]))
        return raw.model_copy(update={"value": _failing(raw.value), "explanation": explanation, "metadata": metadata})

    set_registry_info(score, registry_info(scorer))
    set_registry_params(score, registry_params(scorer))
    return score
