"""Harnesses by name: the default, the saved ones, and those that runs have used."""

import re
from collections.abc import Iterable, Mapping

from django.conf import settings
from django.db import IntegrityError
from pydantic import ValidationError

from sandbox.backends import BACKENDS, first_usable
from scenarios.scenario import Scenario
from trials.engine.harness import Harness
from trials.lib.database import writing
from trials.runs.models import Run, SavedHarness

DEFAULT = "default"

_FINGERPRINT = r"[0-9a-f]{6,64}"


class HarnessError(Exception):
    """The message says what to do instead."""


def default_backend() -> str:
    return settings.SANDBOX or first_usable()


def _defaults() -> list[str]:
    return [Harness(sandbox=name).fingerprint for name in BACKENDS]


def fingerprints_of(name: str) -> list[str]:
    """`default` has one for each back end. A name may also be the start of a fingerprint that a run had."""
    if name == DEFAULT:
        return _defaults()
    if name.isprintable() and (saved := SavedHarness.objects.filter(name=name).first()):
        return [saved.fingerprint]
    used = Run.objects.filter(fingerprint__startswith=name).values_list("fingerprint", flat=True).distinct()
    if re.fullmatch(_FINGERPRINT, name) and len(used) == 1:
        return list(used)
    known = ", ".join([DEFAULT, *SavedHarness.objects.values_list("name", flat=True)[:30]])
    raise HarnessError(f"There is no harness named {name}; the names are: {known}.")


def settings_of(name: str) -> dict[str, object]:
    if name in ("", DEFAULT):
        return {}
    (fingerprint,) = fingerprints_of(name)
    saved = SavedHarness.objects.filter(fingerprint=fingerprint).first()
    return dict(saved.settings if saved else Run.objects.filter(fingerprint=fingerprint)[0].harness_settings)


def name_of(fingerprint: str) -> str:
    """A harness that nobody saved goes by the start of its fingerprint."""
    if saved := SavedHarness.objects.filter(fingerprint=fingerprint).first():
        return saved.name
    return DEFAULT if fingerprint in _defaults() else fingerprint[:12]


def harness_for(scenarios: Iterable[Scenario], changes: Mapping[str, object], base: str = DEFAULT) -> Harness:
    """The harness named `base`, with the changes that are not empty. An image asks for Docker."""
    given = {name: value for name, value in changes.items() if value not in (None, "")}
    chosen = settings_of(base) | ({"sandbox": "docker"} if "image" in given else {}) | given
    if "sandbox" not in chosen:
        chosen["sandbox"] = "docker" if any(scenario.definition.image for scenario in scenarios) else default_backend()
    try:
        return Harness.model_validate(chosen)
    except ValidationError as error:
        problem = error.errors()[0]
        raise HarnessError(f"{problem['loc'][0]}: {problem['msg']}.") from None


def save(name: str, harness: Harness) -> SavedHarness:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name) or name == DEFAULT or re.fullmatch(_FINGERPRINT, name):
        raise HarnessError(
            "A name is up to 64 lower-case letters, digits, dots and dashes, and not `default` or all hex digits."
        )
    if harness.image and harness.sandbox != "docker":
        raise HarnessError(f"The image {harness.image} needs the docker sandbox.")
    try:
        with writing():
            fields = {"name": name, "fingerprint": harness.fingerprint}
            return SavedHarness.objects.get_or_create(**fields, defaults={"settings": harness.settings})[0]
    except IntegrityError:
        if SavedHarness.objects.filter(name=name).exists():
            raise HarnessError(
                f"{name} is taken. A harness never changes, so give these settings a new name."
            ) from None
        raise HarnessError(f"These settings are saved already, as {name_of(harness.fingerprint)}.") from None
