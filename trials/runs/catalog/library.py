"""The scenarios that this installation offers, and the stored versions that its trials ran."""

import functools
import os
from pathlib import Path

from django.conf import settings

from scenarios.catalog import Catalog
from scenarios.errors import ScenarioError
from scenarios.scenario import Scenario
from scenarios.schema import Card
from scenarios.source import Source
from scenarios.tasks import Found, Refusal, find_tasks
from trials.lib.database import ensure_migrated
from trials.record.events import Data
from trials.runs.models import AddedTask, DataSet, RunSuite, ScenarioVersion, Trial
from trials.runs.storage import blobs


class InstalledCatalog(Catalog):
    """The scenarios in folders and, for names that those lack, the added tasks and data sets."""

    def find(self, name_or_folder: str) -> Scenario:
        return (self._is_elsewhere(name_or_folder) and _added_task(name_or_folder)) or super().find(name_or_folder)

    def find_all(self, name_or_folder: str) -> Found:
        if self._is_elsewhere(name_or_folder):
            if task := _added_task(name_or_folder):
                return Found([task], [], "")
            if data_set := _added_data_set(name_or_folder):
                return data_set
        return super().find_all(name_or_folder)

    def find_suite(self, name: str, *, or_folder: bool = False) -> Found:
        """A suite or a data set by its name. One that was run but never added is as it last ran."""
        if path := self.suites().get(name):
            return Found(self.suite(name), [], name) if path.is_file() else find_tasks(path)
        if added := _added_data_set(name):
            return added
        if or_folder and os.path.isdir(os.path.expanduser(name)):
            return find_tasks(name)
        if last_run := _last_run_data_set(name):
            return last_run
        known = ", ".join([*self.suites(), *DataSet.objects.values_list("name", flat=True)])
        raise ScenarioError(name, f"no such suite; the known ones are: {known}")

    def _is_elsewhere(self, name: str) -> bool:
        return not (name in self.folders() or name in self.suites() or os.path.isdir(os.path.expanduser(name)))


def catalog() -> InstalledCatalog:
    return InstalledCatalog(settings.SCENARIO_FOLDERS)


def _added_task(key: str) -> Scenario | None:
    ensure_migrated()  # Some commands use the database for nothing else.
    row = AddedTask.objects.filter(key=key).first() if key.isprintable() else None
    return stored(row.version_id) if row else None


def _added_data_set(name: str) -> Found | None:
    if not (row := DataSet.objects.filter(name=name).first() if name.isprintable() else None):
        return None
    tasks = list(map(stored, row.tasks.values_list("version", flat=True)))
    return Found(tasks, [_refusal(**task) for task in row.left_out], name)


def _last_run_data_set(name: str) -> Found | None:
    if not (row := RunSuite.objects.filter(name=name).last() if name.isprintable() else None):
        return None
    tasks = sorted(map(stored, row.tasks), key=lambda task: task.name)
    return Found(tasks, [_refusal(**task) for task in row.run.left_out if task["name"] in row.unsupported], name)


def _refusal(name: str, reason: str) -> Refusal:
    return Refusal(name, reason, Path(), unsupported=True)


def left_out_of(found: Found) -> list[Data]:
    return [{"name": refusal.name, "reason": refusal.reason} for refusal in found.refusals]


def store(scenario: Scenario) -> ScenarioVersion:
    """Store a scenario's files, so that any worker can run it and later edits do not affect its trials."""
    for file in scenario.source.tree:
        if not blobs.has_blob(file.sha256, file.size):
            blobs.store_blob(file.read())
    definition, digest = scenario.definition, blobs.store_blob(scenario.source.packed)
    has_rewards = bool(definition.grading.rewards) or scenario.format == "inspect"
    details = {"name": scenario.name, "version": definition.version, "has_rewards": has_rewards}
    return ScenarioVersion.objects.get_or_create(hash=digest, defaults=details)[0]


@functools.lru_cache(maxsize=64)
def stored(content_hash: str) -> Scenario:
    return Scenario(Source.unpack(blobs.read(content_hash), blobs.read))


def card_of(trial: Trial) -> Card | None:
    """Return the scenario's card, or None for an imported trial, whose scenario has a name but no files."""
    return None if trial.transcript_only else stored(trial.scenario_id).definition.card


def describe(scenario: Scenario) -> Data:
    definition = scenario.definition
    return {
        **definition.model_dump(include={"name", "version", "summary", "card"}),
        "hash": scenario.source.hash,
        "format": scenario.format,
        "variants": definition.variant_names,
        "controls": [{"name": name, "expect": control.expect} for name, control in definition.controls.items()],
        "notes": list(scenario.notes),
    }
