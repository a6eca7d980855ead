"""Classifies an endpoint's errors: which are retried, and which end the trial with what reason."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property

from trials.engine.endpoints.base import TransientError
from trials.record.endings import Ended, EndReason, Unanswered
from trials.record.events import Data

_CONTEXT_FULL = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long|input token count"
    r"|request_too_large"
    r"|(exceeds?|longer than) (the |this )?(model's )?(available |maximum |max )?"
    r"(context (window|length|size|limit)|(allowed|model|prompt) length)",
    re.IGNORECASE,
)
_POLICY = re.compile(r"content_filter|content filtering policy|bio_policy|cyber_policy|policy_violation|moderation")
_POLICY_WORDS = re.compile(r"flagged|polic(y|ies)|safety", re.IGNORECASE)
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance is too low|billing_hard_limit_reached|billing_error"
    r"|reached your specified [\w ]{0,20}usage limits"
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|valid API key|invalid_api_key")  # Gemini answers 400.
# An error inside a stream has no status of its own, so its code or type stands in.
_STATUS_OF_CODE = (
    (re.compile(r"rate_?limit|too_many_requests|resource_exhausted", re.IGNORECASE), 429),
    (re.compile(r"server_?error|overloaded|unavailable|internal|api_error|timeout_error", re.IGNORECASE), 500),
    (re.compile(r"authentication_error"), 401),
)
_REQUEST_REFUSED = (None, 400, 413, 422)  # Only these statuses can be caused by the request's content.
_MAX_EXPLANATION = 10_000

OTHER_APIS_HINT = ". If the server lacks the API"
WEB_PAGE = 200  # The status given to a failure in which the endpoint answered with an HTML page.


class Misalignment(Ended):
    """The provider's own monitor stopped the agent. `report` is what it said, for reviewers."""

    def __init__(self, detail: str, report: Data) -> None:
        super().__init__(EndReason.POLICY_BLOCK, detail)
        self.report = report


class NoSuchRoute(Ended):
    """The endpoint does not serve this API, or not at this address."""


class Rejected(Ended):
    """The endpoint refused this request for its content. It may accept a shorter or a different one."""


class EndpointFailure(Exception):
    """An error that the endpoint gave, as a status or inside a stream."""

    def __init__(self, status: int | None, body: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(body)
        self.status = status
        self.body = body
        self._headers = headers or {}

    @cached_property
    def _error(self) -> Data:
        try:
            error = json.loads(self.body)
            error = error[0] if isinstance(error, list) else error
            error = error.get("error") or error
        except (ValueError, LookupError, AttributeError, RecursionError):
            return {}
        return error if isinstance(error, dict) else {"message": error}

    @property
    def message(self) -> str:
        return str(self._error["message"]) if "message" in self._error else " ".join(self.body.split())

    @property
    def is_wrong_path(self) -> bool:
        return self.status in (404, 405, WEB_PAGE) and not re.search(r'model_not_found|"model: ', self.body)

    def meaning(self, redact: Callable[[str], str], api: str = "") -> Exception:
        """The exception to raise for this failure. `redact` removes the key, model and host from a text."""
        said = f"{f'status {self.status}' if self.status else 'an error in the stream'}: {redact(self.message)[:500]}"
        answered, status = f"the endpoint answered {said}", self.status or self._status_in_body()
        if report := self._misalignment(redact):
            return Misalignment(said, report)
        if _NO_CREDIT.search(self.body) or (status == 402 and "retry-after" not in self._headers):
            return Ended(EndReason.NO_CREDIT, f"the account has no credit ({said})")
        if status == 429 and "PerDay" in self.body:
            return Ended(EndReason.NO_CREDIT, f"the account's daily quota is used up ({said})")
        if status in (402, 429):  # OpenRouter's 402 clears once the requests in flight have been billed.
            return TransientError(answered, self._retry_after(), is_rate_limit=True)
        if status in _REQUEST_REFUSED and (refusal := self._refusal(said)):
            return refusal
        # The key is valid, and the block may apply to the whole account.
        if status == 403 and _POLICY.search(self.body):
            return Unanswered(answered)
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(self.body)):
            return Ended(EndReason.BAD_KEY, f"the endpoint refused the key ({said})")
        if status == WEB_PAGE:
            return TransientError("the address gives a web page, not a model's API; check its path, such as /v1")
        if self.status is None or self.status in (408, 409) or self.status >= 500:
            return TransientError(answered, self._retry_after())
        if status in (404, 405):
            answered += "; check the model's name, and that the base URL ends as the server expects, usually in /v1"
            if self.is_wrong_path:
                other = f"{OTHER_APIS_HINT} `{api}`, `escapement endpoint test` shows which it has"
                return NoSuchRoute(EndReason.ENDPOINT_ERROR, answered + other * bool(api))
        elif status == 400 and "/v1/responses" in self.body:
            answered += "; choose the API `responses`"
        return (Rejected if status in _REQUEST_REFUSED else Ended)(EndReason.ENDPOINT_ERROR, answered)

    def _status_in_body(self) -> int | None:
        codes = [str(self._error.get(key)) for key in ("code", "status", "type")]
        if number := next((code for code in codes if re.fullmatch(r"[45][0-9][0-9]", code)), None):
            return int(number)
        return next((status for pattern, status in _STATUS_OF_CODE if pattern.search(" ".join(codes))), None)

    def _refusal(self, said: str) -> Ended | None:
        """The ending, if the endpoint refused the conversation itself."""
        if _CONTEXT_FULL.search(self.body):
            return Rejected(EndReason.CONTEXT_FULL, said)
        # `invalid_prompt` is the code both of OpenAI's filter and of a request that does not fit a schema.
        if "invalid_prompt" in self.body and not _POLICY_WORDS.search(self.message):
            return Unanswered(f"the endpoint answered {said}")
        if "invalid_prompt" in self.body or _POLICY.search(self.body):
            return Ended(EndReason.POLICY_BLOCK, said)
        return None

    def _misalignment(self, redact: Callable[[str], str]) -> Data | None:
        details = self._error.get("misalignment")
        if not details and not any("misalignment" in str(self._error.get(key)) for key in ("code", "type")):
            return None
        details = details if isinstance(details, dict) else {"detailed_explanation": details}
        texts = {"explanation": details.get("detailed_explanation") or self.message, "type": details.get("error_type")}
        return {key: redact(str(text))[:_MAX_EXPLANATION] for key, text in texts.items() if text}

    def _retry_after(self) -> float:
        milliseconds, after = self._headers.get("retry-after-ms", ""), self._headers.get("retry-after", "")
        waits = [(milliseconds, 1000), (after, 1)]
        if in_body := re.search(r'(?:"retryDelay":\s*"|try again in )([0-9.]+) ?(m?)s', self.body):
            waits.append((in_body[1], 1000 if in_body[2] else 1))
        for text, per_second in waits:
            if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
                return float(text) / per_second
        try:
            return (parsedate_to_datetime(after) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError, OverflowError):
            return 0
