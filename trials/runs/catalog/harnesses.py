"""Harnesses by name: the built-in ones, the saved ones, and those that runs have used."""

import re
from collections.abc import Iterable, Mapping

from django.conf import settings
from django.db import IntegrityError
from pydantic import ValidationError

from sandbox.backends import BACKENDS, FOR_IMAGES, first_usable
from scenarios.scenario import Scenario
from trials.engine.agents.shipped import SHIPPED
from trials.engine.harness import APIS, Harness
from trials.engine.limits import keeping_given_limits
from trials.lib.database import write_transaction
from trials.runs.catalog import wheels
from trials.runs.models import Run, SavedHarness

DEFAULT = "default"

BUILT_IN: dict[str, dict[str, object]] = {DEFAULT: {}, **SHIPPED}

_FINGERPRINT = r"[0-9a-f]{6,64}"


class HarnessError(Exception):
    """An unknown harness or an invalid setting. The message is written for the user."""


def default_backend() -> str:
    return settings.SANDBOX or first_usable()


def names() -> list[str]:
    return [*BUILT_IN, *SavedHarness.objects.values_list("name", flat=True)]


def _built_in_fingerprints(name: str) -> list[str]:
    return [Harness.model_validate(BUILT_IN[name] | {"sandbox": backend}).fingerprint for backend in BACKENDS]


def fingerprints_of(name: str) -> list[str]:
    """Return the fingerprints that a name stands for.

    A built-in harness has one for each back end. `name` may also be a prefix of the fingerprint of a past run.
    """
    if name in BUILT_IN:
        return _built_in_fingerprints(name)
    if name.isprintable() and (saved := SavedHarness.objects.filter(name=name).first()):
        return [saved.fingerprint]
    used = Run.objects.filter(fingerprint__startswith=name).values_list("fingerprint", flat=True).distinct()
    if re.fullmatch(_FINGERPRINT, name) and len(used) == 1:
        return list(used)
    known = ", ".join(names()[:30])
    raise HarnessError(f"There is no harness named {name}; the names are: {known}.")


def fingerprints_under_any_api(name: str) -> list[str]:
    backends = [{"sandbox": backend} for backend in BACKENDS] if name in BUILT_IN else [{}]
    own = settings_of(name)
    return [Harness.model_validate(own | each | {"api": api}).fingerprint for each in backends for api in APIS]


def settings_of(name: str) -> dict[str, object]:
    if (name or DEFAULT) in BUILT_IN:
        return dict(BUILT_IN[name or DEFAULT])
    (fingerprint,) = fingerprints_of(name)
    saved = SavedHarness.objects.filter(fingerprint=fingerprint).first()
    return dict(saved.settings if saved else Run.objects.filter(fingerprint=fingerprint)[0].harness_settings)


def name_of(fingerprint: str) -> str:
    """Return a harness's name or, if it is neither saved nor built in, the start of its fingerprint."""
    if saved := SavedHarness.objects.filter(fingerprint=fingerprint).first():
        return saved.name
    return next((name for name in BUILT_IN if fingerprint in _built_in_fingerprints(name)), fingerprint[:12])


def harness_for(scenarios: Iterable[Scenario], changes: Mapping[str, object], base: str = DEFAULT) -> Harness:
    """Return the harness named `base`, with the non-empty `changes` applied.

    Naming an image selects a back end that supports images, unless `changes` names the back end.
    """
    definitions = [scenario.definition for scenario in scenarios]
    given = {name: value for name, value in changes.items() if value not in (None, "")}
    chosen = settings_of(base) | ({"sandbox": FOR_IMAGES} if "image" in given else {}) | given
    if "sandbox" not in chosen:
        chosen["sandbox"] = FOR_IMAGES if any(each.needs_docker for each in definitions) else default_backend()
    if chosen["sandbox"] not in list(BACKENDS):
        raise HarnessError(f"sandbox: choose {' or '.join(BACKENDS)}.")
    try:
        harness = Harness.model_validate(chosen)
        for package in (harness.agent_packages or ()) if "agent_packages" in given else ():
            wheels.check_stored(package)
    except wheels.WheelError as error:
        raise HarnessError(f"agent_packages: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        setting = next(iter(problem["loc"]), "settings")
        raise HarnessError(f"{setting}: {problem['msg'].removeprefix('Value error, ')}.") from None
    _check_api(harness)
    return keeping_given_limits(harness, given, definitions)


def _check_api(harness: Harness) -> None:
    for name, shipped in SHIPPED.items():
        if harness.agent_command == shipped["agent_command"] and harness.api != (own := shipped.get("api", "chat")):
            raise HarnessError(
                f"api: {name} speaks only `{own}`, and the gateway does not translate. Leave the API as it is, and use "
                f"an endpoint that serves `{own}`."
            )


def save(name: str, harness: Harness) -> SavedHarness:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name) or name in BUILT_IN or re.fullmatch(_FINGERPRINT, name):
        raise HarnessError(
            "A name is up to 64 lower-case letters, digits, dots and dashes, and not built in or all hex digits."
        )
    if harness.image and not BACKENDS[harness.sandbox].supports_images:
        raise HarnessError(f"The image {harness.image} needs the {FOR_IMAGES} sandbox.")
    try:
        with write_transaction():
            fields = {"name": name, "fingerprint": harness.fingerprint}
            return SavedHarness.objects.get_or_create(**fields, defaults={"settings": harness.settings})[0]
    except IntegrityError:
        if SavedHarness.objects.filter(name=name).exists():
            raise HarnessError(
                f"{name} is taken. A harness never changes, so give these settings a new name."
            ) from None
        raise HarnessError(f"These settings are saved already, as {name_of(harness.fingerprint)}.") from None
