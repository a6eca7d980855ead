"""Tests an endpoint by asking its model for a tool call, and fetches the endpoint's list of models."""

import contextlib
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from trials.engine.endpoints.address import Address, with_version
from trials.engine.endpoints.base import Check, TransientError, Turn
from trials.engine.endpoints.client import DIALECTS, EndpointModel
from trials.engine.endpoints.errors import OTHER_APIS_HINT, EndpointFailure
from trials.engine.harness import Harness
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import Event

REPLY_TIMEOUT = 60
MAX_MODELS = 2000

_PROMPT = Event.following(None, 0, kinds.Prompt(role="user", text="Run this command: echo hello"))
_NO_CALL = "The model answered without calling the tool. Check that the server has tool calling switched on."


class ProbeError(Exception):
    """The server did not answer as a model's endpoint would."""


@dataclass(frozen=True)
class Probe:
    """The result of testing one API. `arrived` says which parts of a reply were present."""

    api: str
    problem: str = ""
    seconds: float = 0
    arrived: tuple[tuple[str, bool], ...] = ()
    advice: tuple[str, ...] = ()


def _timeout_check() -> Check:
    started = time.monotonic()

    def check() -> None:
        if time.monotonic() - started > REPLY_TIMEOUT:
            raise Ended(EndReason.TIME_LIMIT, f"the endpoint did not finish a reply in {REPLY_TIMEOUT} seconds")

    return check


def probe(address: Address) -> list[Probe]:
    """Test the endpoint through every API."""
    return probe_each(dict.fromkeys(DIALECTS, address))


def probe_each(addresses: Mapping[str, Address]) -> list[Probe]:
    """Test these APIs at the same time, and return one result for each."""
    with ThreadPoolExecutor(len(addresses)) as pool:
        return list(pool.map(_probe, addresses.values(), addresses))


def _probe(address: Address, api: str) -> Probe:
    model = EndpointModel(address, Harness.model_validate({"api": api}))
    started, check = time.monotonic(), _timeout_check()

    def ask() -> Turn:
        return model.reply([_PROMPT], lambda _kind, _text: None, check)

    try:
        turn = ask()
    except (Ended, TransientError) as error:
        return Probe(api, problem=str(error).partition(OTHER_APIS_HINT)[0])
    seconds, cached = time.monotonic() - started, turn.usage.get("cached_tokens")
    if cached is None:  # Some servers report cached tokens only on a cache hit, so send the prompt again.
        with contextlib.suppress(Ended, TransientError):
            cached = ask().usage.get("cached_tokens")
    checks = (
        ("tool call", bool(turn.calls), _NO_CALL),
        ("reasoning", bool(turn.reasoning), address.preset.reasoning),
        ("token counts", turn.usage.get("prompt_tokens") is not None, "Limits and budgets will use estimated counts."),
        ("cache counts", cached is not None, address.preset.cache_counts),
    )
    advice = [f"No {what}: {remedy}" for what, arrived, remedy in checks if not arrived]
    advice += [f"It answers at {model.base_url}, which trials will use."] if model.base_url != address.base_url else []
    return Probe(api, "", seconds, tuple((what, arrived) for what, arrived, _ in checks), tuple(advice))


def list_models(address: Address, api: str = "") -> list[str]:
    from trials.engine.endpoints import transport

    api = api or address.preset.apis[0]
    path = "/models?limit=1000" if api == "messages" else "/models"  # Anthropic lists only 20 by default.
    try:
        fetching = transport.fetch(address.base_url, address.key, path, DIALECTS[api].headers(address.key))
        listing = transport.wait_for(fetching, _timeout_check())
    except EndpointFailure as failure:
        if failure.is_wrong_path and (other := with_version(address.base_url)):
            return list_models(replace(address, base_url=other), api)
        raise ProbeError(str(failure.meaning(address.redact))) from None
    except (Ended, TransientError) as error:
        raise ProbeError(address.redact(str(error))[:300]) from None
    if not isinstance(models := listing.get("data"), list):
        raise ProbeError("the endpoint's answer is not a list of models")
    names = (model.get("id") for model in models if isinstance(model, dict))
    return sorted({name for name in names if isinstance(name, str) and name.isprintable()})[:MAX_MODELS]
