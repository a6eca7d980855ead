"""Finds scenarios and suites by name, in the library and in the user's own folders."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from scenarios.documents import Document
from scenarios.errors import ScenarioError
from scenarios.fields import Name, Strict
from scenarios.scenario import Scenario
from scenarios.source import DEFINITION

LIBRARY = Path(__file__).resolve().parent / "library"

_SUITE_SUFFIX = ".suite.yaml"


class Suite(Strict):
    format: int = Field(ge=1, le=1)
    summary: str = ""
    scenarios: dict[Name, int] = Field(min_length=1)  # The version of each.


class Catalog:
    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self._roots = [LIBRARY, *folders]

    def folders(self) -> dict[str, Path]:
        """A later folder's scenario replaces an earlier one of the same name."""
        found = {path.parent.name: path.parent for root in self._roots for path in root.glob(f"*/{DEFINITION}")}
        return dict(sorted(found.items()))

    def suites(self) -> dict[str, Path]:
        paths = (path for root in self._roots for path in sorted(root.glob(f"*{_SUITE_SUFFIX}")))
        return {path.name.removesuffix(_SUITE_SUFFIX): path for path in paths}

    def find(self, name_or_folder: str) -> Scenario:
        folders = self.folders()
        path = Path(os.path.expanduser(name_or_folder))
        if name_or_folder in folders:
            return Scenario.load(folders[name_or_folder])
        if path.name == DEFINITION and os.path.lexists(path):
            return Scenario.load(path.parent)
        if name_or_folder and os.path.isdir(path):
            return Scenario.load(path)
        raise ScenarioError(name_or_folder, "no such scenario or folder" + _hint(name_or_folder, folders))

    def load_all(self) -> tuple[list[Scenario], list[ScenarioError]]:
        scenarios, problems = [], []
        for folder in self.folders().values():
            try:
                scenarios.append(Scenario.load(folder))
            except ScenarioError as problem:
                problems.append(problem)
        return scenarios, problems

    def suite(self, name: str) -> list[Scenario]:
        suites = self.suites()
        if name not in suites:
            raise ScenarioError(name, "no such suite" + _hint(name, suites))
        try:
            document = Document(str(suites[name]), suites[name].read_bytes())
        except OSError as error:
            raise ScenarioError(str(suites[name]), str(error.strerror)) from None
        scenarios = []
        for scenario_name, version in document.parse(Suite).scenarios.items():
            place = ("scenarios", scenario_name)
            if scenario_name not in self.folders():
                raise document.error(place, "no such scenario" + _hint(scenario_name, self.folders()))
            scenarios.append(self.find(scenario_name))
            if (found := scenarios[-1].definition.version) != version:
                raise document.error(
                    place, f"the suite names version {version}, but the scenario is at version {found}"
                )
        return scenarios


def _hint(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"; did you mean `{close[0]}`?" if close else f"; the known ones are: {', '.join(known) or 'none'}"
