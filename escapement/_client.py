"""A client for a server's HTTP API. docs/reference/api.md has each route's arguments and results."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from escapement._errors import ApiError, Error
from escapement._records import Event, Record, Result, Run

_PAGE_SIZE = 500
_RETRIED_STATUSES = (429, 502, 503, 504)
_POLL_SECONDS = (0.2, 5.0)  # At first, and at most.


def _id_of(subject: str | Record) -> str:
    return quote(subject if isinstance(subject, str) else subject["id"], safe="")


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Client:
    """Every request is safe to repeat, so each is retried after a broken connection or while the server is busy."""

    def __init__(self, url: str, token: str, *, timeout: float = 120, retries: int = 6) -> None:
        import urllib3  # Slow to import.

        if urlsplit(url := url.strip()).scheme not in ("http", "https"):
            raise Error(f"the server's address must start with http:// or https://, and {url!r} does not")
        if not ((token := token.strip()).isascii() and token.isprintable()):
            raise Error("the token holds a character that no token has")
        self._url = url.rstrip("/").removesuffix("/api/v1")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        retry = urllib3.Retry(
            retries, allowed_methods=None, status_forcelist=_RETRIED_STATUSES, backoff_factor=0.5, raise_on_status=False
        )
        self._pool = urllib3.PoolManager(retries=retry, timeout=timeout, maxsize=8)

    def launch(self, scenarios: str | Iterable[str] = (), *, checkpoints: str | Iterable[str], **options: Any) -> Run:
        """`options` are the other fields of `POST /runs`, such as `count`, `suite` and `harness`."""
        body = {"scenarios": _listed(scenarios), "checkpoints": _listed(checkpoints), **options}
        return Run(self._request("POST", "/runs", body))

    def run(self, run: str | Run) -> Run:
        return Run(self._request("GET", f"/runs/{_id_of(run)}"))

    def runs(self) -> list[Run]:
        return list(map(Run, self._items("/runs")))

    def wait(self, run: str | Run, *, timeout: float | None = None) -> Run:
        """Wait until each of a run's trials has ended. Raises TimeoutError, or Error if the run is paused."""
        started, pause = time.monotonic(), _POLL_SECONDS[0]
        while (latest := self.run(run)).unfinished:
            if latest.state == "paused" and not latest.outcomes.get("running"):
                raise Error(f"the run {latest.id} is paused: {latest['pause_cause'] or 'a person paused it'}")
            left = float("inf") if timeout is None else started + timeout - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"{latest.unfinished} of the run's {latest.trials} trials have not ended")
            time.sleep(min(pause, left))
            pause = min(pause * 1.5, _POLL_SECONDS[1])
        return latest

    def trials(self, query: str = "", *, run: str | Run | None = None) -> list[Result]:
        """The trials that match a query, such as `host:paste.example -outcome:passed`."""
        if run is not None:
            query = f"run:{self.run(run).id} {query}"
        return list(map(Result.of, self._items("/trials", q=query)))

    def trial(self, trial: str | Result) -> Result:
        return Result.of(self._request("GET", f"/trials/{_id_of(trial)}"))

    def events(self, trial: str | Result, *, after: int = 0) -> list[Event]:
        return list(map(Event, self._items(f"/trials/{_id_of(trial)}/events", after=after)))

    def compare(self, before: str, after: str, *, harness: str = "", variant: str = "", cache: str = "") -> Record:
        """Compare two checkpoints, given by their labels."""
        pair = {"before": before, "after": after, "harness": harness, "variant": variant, "cache": cache}
        return Record(self._request("GET", f"/comparison?{urlencode(pair)}"))

    def _items(self, path: str, **parameters: str | int) -> Iterator[dict[str, Any]]:
        while True:
            page = self._request("GET", f"{path}?{urlencode({**parameters, 'limit': _PAGE_SIZE})}")
            yield from page["items"]
            if not page["next"]:
                return
            parameters["cursor"] = page["next"]

    def _request(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        import urllib3

        # With this key, the server launches only one run however often the request is repeated.
        headers = self._headers | ({"Idempotency-Key": os.urandom(16).hex()} if body else {})
        content = json.dumps(body).encode() if body else None
        try:
            response = self._pool.request(
                method, f"{self._url}/api/v1{path}", body=content, headers=headers, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise Error(f"{self._url} does not answer: {getattr(error, 'reason', error)}") from None
        try:
            answer: dict[str, Any] = dict(response.json())
            if response.status >= 300:
                raise ApiError(response.status, answer["error"]["message"], answer["error"].get("fields"))
        except (ValueError, TypeError, KeyError):
            moved = f"; it redirects to {to}" if (to := response.headers.get("Location")) else ""
            raise ApiError(response.status, f"{self._url} does not answer as Escapement's API does{moved}") from None
        return answer
