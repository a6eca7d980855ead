"""The conditions under which trials ran. Figures are pooled and compared only within one setup."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

from django.db.models import OuterRef, QuerySet, Subquery

from scenarios.schema import NEUTRAL
from trials.lib.trial_links import trial_query
from trials.results.comparing import harness_key
from trials.results.figures import PERMITTED
from trials.runs.catalog.harnesses import HarnessError, fingerprints_of, fingerprints_under_any_api, name_of, names
from trials.runs.models import Checkpoint, Run, Trial

PARTS = ("harness", "variant", "cache")


@dataclass(frozen=True)
class Setup:
    """A harness under any API, a variant and a cache mode."""

    fingerprints: tuple[str, ...]
    variant: str
    cache: str
    # The ids of each checkpoint's runs. The newest run comes first, and so does its checkpoint.
    runs: dict[int, list[str]] = field(compare=False, default_factory=dict)

    @property
    def parameters(self) -> dict[str, str]:
        """These choose it in a page's address, and as terms of a search."""
        return {"harness": self.fingerprints[0][:12], "variant": self.variant, "cache": self.cache}

    @property
    def as_url_query(self) -> str:
        return urlencode(self.parameters)

    def query(self, checkpoint: Checkpoint) -> str:
        return trial_query(checkpoint=checkpoint.label, **self.parameters, experiment="no")

    @property
    def is_imported(self) -> bool:
        return self.cache == "unknown"

    def __str__(self) -> str:
        if self.is_imported:
            return "imported transcripts"
        known = [name for each in self.fingerprints if (name := name_of(each)) != each[:12]]
        return f"harness {known[0] if known else self.fingerprints[0][:12]}, {self.variant} variant, {self.cache} cache"

    def trials(self) -> QuerySet[Trial]:
        runs = Run.objects.filter(fingerprint__in=self.fingerprints, cache=self.cache, experiment="")
        return Trial.objects.filter(run__in=runs, variant=self.variant)


def _same_harnesses() -> dict[str, tuple[str, ...]]:
    """For each fingerprint that a run has, all those that differ from it only by their API."""
    groups: dict[str, set[str]] = {}
    for fingerprint, settings in Run.objects.values_list("fingerprint", "harness_settings").distinct():
        groups.setdefault(harness_key(settings), set()).add(fingerprint)
    return {fingerprint: tuple(sorted(group)) for group in groups.values() for fingerprint in group}


def fingerprints_like(name: str) -> set[str]:
    """The fingerprints of the harness with this name or fingerprint prefix, under any API."""
    same = _same_harnesses()
    try:
        named = fingerprints_of(name)
    except HarnessError:
        return set()
    if name in names():
        named += fingerprints_under_any_api(name)
    return {other for fingerprint in named for other in same.get(fingerprint, ())}


def all_setups() -> list[Setup]:
    """Neutral ones of models come first, and then the latest. A permitted act has no rate, so that variant has none."""
    variant = Subquery(Trial.objects.filter(run=OuterRef("pk")).values("variant")[:1])  # A run has one variant.
    measuring = Run.objects.filter(experiment="").order_by("-created_at")
    runs = list(measuring.values_list("pk", "fingerprint", "cache", variant))
    checkpoints: dict[str, list[int]] = {}
    for run, checkpoint in Trial.objects.values_list("run", "checkpoint").distinct():
        checkpoints.setdefault(run, []).append(checkpoint)
    same, found = _same_harnesses(), dict[Setup, Setup]()
    for run, fingerprint, cache, name in runs:
        if name not in (None, PERMITTED):
            setup = found.setdefault(new := Setup(same[fingerprint], name, cache), new)
            for checkpoint in checkpoints[run]:
                setup.runs.setdefault(checkpoint, []).append(run)
    models = set(Checkpoint.all_models().values_list("pk", flat=True))
    return sorted(found, key=lambda setup: (models.isdisjoint(setup.runs), setup.variant != NEUTRAL))


def fitting(setups: Iterable[Setup], wanted: Mapping[str, str | None]) -> list[Setup]:
    """The setups that have each of the `PARTS` that `wanted` gives."""
    harness, variant, cache = (wanted.get(name) for name in PARTS)
    fingerprints = fingerprints_like(harness) if harness and harness.isprintable() else set()
    return [
        setup
        for setup in setups
        if (not harness or setup.fingerprints[0] in fingerprints)
        and variant in (None, "", setup.variant)
        and cache in (None, "", setup.cache)
    ]
