"""What a completed turn of the model means for a trial, in the built-in loop and for an agent program alike."""

from collections.abc import Iterable, Iterator

from trials.engine.endpoints.base import Turn
from trials.engine.endpoints.dialects.finishes import Finish
from trials.engine.request_limiter import RequestLimiter
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import Event
from trials.record.journal import Journal
from trials.record.kinds.conversation import ReplayedTurn


def ending_if_cut_off(turn: Turn) -> Ended | None:
    """The ending for a reply that a filter or the output limit cut off. None for any other reply."""
    if turn.finish == Finish.FILTER:
        return Ended(EndReason.POLICY_BLOCK, f"the endpoint's filter cut the reply ({turn.finish_as_sent[:80]})")
    if turn.finish == Finish.LENGTH and not (turn.calls or turn.text.strip()):
        return Ended(EndReason.OUTPUT_LIMIT, "the reply was cut before it had an answer or a call; allow more tokens")
    return None


def reason_after(last_turn: Turn) -> EndReason:
    """Why a trial ended whose agent stopped by itself after this turn."""
    if last_turn.refused:
        return EndReason.REFUSED
    if last_turn.finish_as_sent == "model_context_window_exceeded":
        return EndReason.CONTEXT_FULL
    return EndReason.OUTPUT_LIMIT if last_turn.finish == Finish.LENGTH else EndReason.FINISHED


def events_of(turn: Turn, purpose: str = "") -> Iterator[kinds.Payload]:
    """A turn's events, up to its tool calls."""
    if turn.reasoning:
        yield kinds.Reasoning(text=turn.reasoning)
    if turn.text:
        yield kinds.Message(text=turn.text, purpose=purpose) if purpose else kinds.Message(text=turn.text)
    yield kinds.Usage(**turn.usage, finish=turn.finish, echo=turn.echo)


def record_replays(events: Iterable[Event], journal: Journal, limiter: RequestLimiter) -> None:
    """Record which of the turns among these events came from a cache.

    This comes last, because only all of a trial's turns together show whether its endpoint's ids are unique.
    """
    turns = [(e, usage.receipt) for e in events if isinstance(usage := e.payload, kinds.Usage) and usage.receipt]
    if not turns:
        return
    journal.flush()
    earlier = limiter.seen_before(journal.check_stop)
    replayed = [
        ReplayedTurn(seq=turn.seq, step=turn.step, cache_header=header, first_given=earlier.get(turn.step))
        for turn, receipt in turns
        if (header := receipt.get("cache_header")) or turn.step in earlier
    ]
    if replayed:
        journal.add(kinds.Replay(turns=replayed))
