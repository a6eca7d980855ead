"""Takes one model call of an agent program to the endpoint, stores the reply, and passes it to the program."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from trials.engine.endpoints.base import TransientError, Turn
from trials.engine.endpoints.errors import NoSuchRoute, Rejected
from trials.engine.endpoints.retry import RetryingModelCaller, reason_for
from trials.engine.gateway.channel import ReplyChannel
from trials.engine.gateway.conversation import Conversation, Failed
from trials.engine.gateway.replies.base import Failure
from trials.record import kinds
from trials.record.endings import Ended, EndReason, Unanswered
from trials.record.journal import Journal

MAX_REJECTIONS = 6  # Of one thread's requests in a row.


class _BrokenOff(Ended):
    """The reply failed after a part of it had reached the program, so only the program can start over."""


@dataclass(frozen=True)
class Call:
    step: int
    thread: Conversation
    purpose: str
    channel: ReplyChannel
    caller: RetryingModelCaller


def relay(call: Call, journal: Journal, store: Callable[[Call, Turn], None]) -> None:
    """`store` returns once the turn is stored. Raises `Ended` if the trial cannot go on."""
    thread, channel = call.thread, call.channel

    def before_retry(error: TransientError) -> None:
        if channel.has_begun:
            raise _BrokenOff(reason_for(error), f"{error}, and the agent program did not try again")
        channel.start_over()

    try:
        show = functools.partial(journal.store.show, call.step)
        turn = call.caller.ask((), show, while_waiting=channel.flush, before_retry=before_retry)
    except NoSuchRoute as ending:
        raise Unanswered(ending.detail) from None
    except _BrokenOff as ending:
        thread.failed = Failed(call.step, ending, call.caller.failed_tries)
        answer = functools.partial(channel.fail, Failure.TRY_AGAIN, "The reply was broken off. Try again.")
    except Rejected as ending:
        if (tries := call.caller.failed_tries + 1) >= MAX_REJECTIONS:
            raise
        thread.failed = Failed(call.step, ending, tries)
        failure = Failure.CONTEXT_FULL if ending.reason == EndReason.CONTEXT_FULL else Failure.INVALID
        journal.add(kinds.Rejection(cause=ending.detail, context_full=failure == Failure.CONTEXT_FULL), call.step)
        answer = functools.partial(channel.fail, failure, ending.detail)
    else:
        store(call, turn)
        answer = functools.partial(channel.finish, turn)
    thread.in_flight.remove(call.step)  # Before the answer, after which the thread's next request may come at once.
    answer()
