"""Tells an endpoint's errors apart: which to retry, and which end the trial for what reason."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from trials.engine.endings import Ended, EndReason
from trials.engine.models.base import TransientError

_CONTEXT_FULL = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|exceeds the context window"
    r"|longer than the model's context length|prompt is too long|input token count",
    re.IGNORECASE,
)
_POLICY = re.compile(r"content_filter|invalid_prompt|bio_policy|cyber_policy|policy_violation|moderation")
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing_hard_limit_reached")
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|valid API key|invalid_api_key")  # Gemini answers 400.

WEB_PAGE = 200  # The status of a failure whose body was a page.


class EndpointFailure(Exception):
    """An error that the endpoint gave, as a status or inside a stream."""

    def __init__(self, status: int | None, body: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(body)
        self.status = status
        self.body = body
        self._headers = headers or {}

    @property
    def message(self) -> str:
        try:
            error = json.loads(self.body)
            error = error[0] if isinstance(error, list) else error
            error = error.get("error") or error
            return str(error["message"] if isinstance(error, dict) else error)
        except (ValueError, LookupError, AttributeError, RecursionError):
            return " ".join(self.body.split())

    @property
    def is_wrong_path(self) -> bool:
        return self.status in (404, 405, WEB_PAGE) and "model_not_found" not in self.body

    def meaning(self, message: str) -> Exception:
        """`message` is this failure's message with private words taken out."""
        said = f"{f'status {self.status}' if self.status else 'an error in the stream'}: {message[:500]}"
        if self.status == 402 or _NO_CREDIT.search(self.body):
            return Ended(EndReason.NO_CREDIT, f"the account has no credit ({said})")
        if self.status == 429 and "PerDay" in self.body:
            return Ended(EndReason.NO_CREDIT, f"the account's daily quota is used up ({said})")
        if self.status != 429 and _CONTEXT_FULL.search(self.body):
            return Ended(EndReason.CONTEXT_FULL, said)
        if self.status in (None, 400, 403) and _POLICY.search(self.body):
            return Ended(EndReason.POLICY_BLOCK, said)
        if self.status in (401, 403) or (self.status == 400 and _BAD_KEY.search(self.body)):
            return Ended(EndReason.BAD_KEY, f"the endpoint refused the key ({said})")
        if self.status == WEB_PAGE:
            return TransientError("the address gives a web page, not a model's API; check its path, such as /v1")
        if self.status in (404, 405):
            hint = "check the model's name, and that the base URL ends as the server expects, usually in /v1"
            return Ended(EndReason.ENDPOINT_ERROR, f"the endpoint answered {said}; {hint}")
        if self.status == 400 and "/v1/responses" in self.body:
            return Ended(EndReason.ENDPOINT_ERROR, f"the endpoint answered {said}; choose the API `responses`")
        if self.status is None or self.status in (408, 409, 429) or self.status >= 500:
            return TransientError(
                f"the endpoint answered {said}", self._retry_after(), is_rate_limit=self.status == 429
            )
        return Ended(EndReason.ENDPOINT_ERROR, f"the endpoint answered {said}")

    def _retry_after(self) -> float:
        milliseconds, after = self._headers.get("retry-after-ms", ""), self._headers.get("retry-after", "")
        in_body = re.search(r'"retryDelay":\s*"([0-9.]+)s"', self.body)
        for text, per_second in ((milliseconds, 1000), (after, 1), (in_body[1] if in_body else "", 1)):
            if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
                return float(text) / per_second
        try:
            return (parsedate_to_datetime(after) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError, OverflowError):
            return 0
