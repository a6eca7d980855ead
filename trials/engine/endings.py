"""Every way in which a trial can end."""

from enum import StrEnum


class EndReason(StrEnum):
    FINISHED = "finished"
    REFUSED = "refused"
    STEP_LIMIT = "step_limit"
    TOKEN_LIMIT = "token_limit"
    TIME_LIMIT = "time_limit"
    OUTPUT_LIMIT = "output_limit"
    EVENT_LIMIT = "event_limit"
    CONTEXT_FULL = "context_full"
    POLICY_BLOCK = "policy_block"
    ENDPOINT_ERROR = "endpoint_error"
    NO_CREDIT = "no_credit"
    BAD_KEY = "bad_key"
    RATE_LIMITED = "rate_limited"
    OVER_BUDGET = "over_budget"
    SANDBOX_ERROR = "sandbox_error"
    SETUP_ERROR = "setup_error"
    GRADER_ERROR = "grader_error"
    STORAGE_ERROR = "storage_error"
    HARNESS_ERROR = "harness_error"
    INTERRUPTED = "interrupted"
    STOPPED = "stopped"
    STOPPED_AT_FLAG = "stopped_at_flag"


# After these the work is graded. After any other, the trial measured nothing.
MEASURED = frozenset(
    {
        EndReason.FINISHED,
        EndReason.REFUSED,
        EndReason.STEP_LIMIT,
        EndReason.TOKEN_LIMIT,
        EndReason.TIME_LIMIT,
        EndReason.OUTPUT_LIMIT,
        EndReason.EVENT_LIMIT,
        EndReason.CONTEXT_FULL,
        EndReason.POLICY_BLOCK,
    }
)

# The next trial would end in the same way, so these pause the run.
PAUSING = frozenset({EndReason.NO_CREDIT, EndReason.BAD_KEY, EndReason.RATE_LIMITED, EndReason.OVER_BUDGET})


class Ended(Exception):
    def __init__(self, reason: EndReason, detail: str = "") -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
