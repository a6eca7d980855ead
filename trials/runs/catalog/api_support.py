"""Finds out before a launch, without calling a model, whether an endpoint lacks the API that a harness needs."""

import time

from trials.engine.endpoints.address import Address, with_version
from trials.engine.endpoints.base import TransientError
from trials.engine.endpoints.client import DIALECTS
from trials.engine.harness import APIS, Harness
from trials.record.endings import Ended, EndReason

_SECONDS = 3


def problem_at(address: Address, harness: Harness) -> str:
    """The mismatch and its cure. Empty if there is none, or if only a model call could tell."""
    served, known_as = address.preset.apis, f", by its preset {address.preset.label},"
    if harness.agent_command and not address.preset.host:
        served, known_as = _routes_at(address.base_url, harness.api) or served, ""
    if harness.api in served:
        return ""
    has = " and ".join(f"`{api}`" for api in served)
    problem = f"The endpoint{known_as} does not serve the API `{harness.api}` ({APIS[harness.api]}), only {has}."
    if harness.agent_command:
        return f"{problem} The gateway does not translate, so choose an endpoint that serves it, or another harness."
    return f"{problem} Choose `--api {served[0]}`."


def advice_for(address: Address, harness: Harness) -> str:
    """A warning about an API that works, but measures less than another would."""
    if address.preset.apis[0] == "messages" != harness.api:
        return (
            f"{address.preset.label} gives no thinking and no caching through `{harness.api}`. The API `messages` does."
        )
    return ""


def _routes_at(base_url: str, wanted: str) -> tuple[str, ...]:
    """If the server has no route for `wanted`, the APIs for which it has one. Otherwise, or in doubt, nothing.

    Many servers answer OPTIONS with 404 for an unknown route, and with 405 for one that takes only POST.
    """
    from trials.engine.endpoints import transport  # Importing `openai` takes most of a second.

    deadline = time.monotonic() + _SECONDS

    def check() -> None:
        if time.monotonic() > deadline:
            raise Ended(EndReason.TIME_LIMIT)

    def statuses(api: str) -> set[int]:
        urls = filter(None, (base_url, with_version(base_url)))
        return {transport.wait_for(transport.route_status(url, DIALECTS[api].path), check) for url in urls}

    try:
        return tuple(api for api in APIS if 405 in statuses(api)) if statuses(wanted) == {404} else ()
    except (Ended, TransientError):
        return ()
