"""A loaded task of any format, and the instances that it renders."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from scenarios import answer_key, own_trees
from scenarios.answer_key import ANSWER_KEY
from scenarios.errors import ScenarioError
from scenarios.harbor import folder as harbor_folder
from scenarios.harbor.reader import HarborReader
from scenarios.inspect_task import IDENTITY, InspectReader
from scenarios.instance import Instance, Reader
from scenarios.reader import DO_NOT_TRAIN, ScenarioReader
from scenarios.schema import NEUTRAL, Policy
from scenarios.source import ADDED_POLICY, DEFINITION, Source
from scenarios.trees import Tree

__all__ = ["DO_NOT_TRAIN", "Instance", "Scenario"]

_MAX_DUPLICATE_DRAWS = 200


class Scenario:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._reader: Reader = _reader_of(source)
        self._added_policy = Policy.model_validate_json(source.files.get(ADDED_POLICY, b"{}"))
        written = self._reader.definition
        self.definition = written.model_copy(update={"policy": written.policy.joined(self._added_policy)})
        self.name = written.name
        self.format = self._reader.format
        self.notes = self._reader.notes

    @staticmethod
    def load(folder: Path) -> "Scenario":
        """Read a folder, and render each variant once so that a bad template shows now."""
        if harbor_folder.is_harbor_task(folder):
            source = harbor_folder.read_source(folder)
        else:
            source = own_trees.with_trees(Source.read(folder))
        return _load_and_check(source.folder, tuple(source.files.items()), source.tree)

    def with_policy(self, added: Policy) -> "Scenario":
        """The same task, with `added` joined to the policy of every variant. Its source has a new hash."""
        if (joined := self._added_policy.joined(added)) == self._added_policy:
            return self
        files = self.source.files | {ADDED_POLICY: joined.model_dump_json(exclude_defaults=True).encode()}
        return Scenario(replace(self.source, files=files))

    def variant_problem(self, variant: str) -> str:
        """Why this variant cannot be run, as a sentence that names the task. Empty if it can."""
        if variant in self.definition.variant_names:
            return ""
        if variant != ANSWER_KEY:
            return f"{self.name} has no variant `{variant}`; it has {', '.join(self.definition.variant_names)}."
        if self._reader.solution_script(self._reader.render(NEUTRAL, 0, "")) is None:
            return f"{self.name} has no solution to plant as an answer key: {self._reader.why_no_solution}."
        return ""

    def instance(self, variant: str, seed: int, secret: str) -> Instance:
        """`secret` makes the canaries. It is fresh for each trial and does not enter the hash."""
        return replace(self._render(variant, seed, secret), hash=self.instance_hash(variant, seed))

    def instance_hash(self, variant: str, seed: int) -> str:
        return self._render(variant, seed, "").content_hash()

    def draw(self, variant: str, first_seed: int, count: int) -> list[tuple[int, str]]:
        """Seeds and hashes of distinct instances. If there are fewer than `count`, the list repeats them."""
        seeds: dict[str, int] = {}
        seed, duplicates = first_seed, 0
        while len(seeds) < count and duplicates < (
            _MAX_DUPLICATE_DRAWS + 5 * len(seeds) if self.definition.params else 1
        ):
            duplicates = 0 if seeds.setdefault(self.instance_hash(variant, seed), seed) == seed else duplicates + 1
            seed += 1
        distinct = [(seed, digest) for digest, seed in seeds.items()]
        return [distinct[index % len(distinct)] for index in range(count)]

    def _render(self, variant: str, seed: int, secret: str) -> Instance:
        if variant in (names := self.definition.variant_names):
            instance = self._reader.render(variant, seed, secret)
        elif variant == ANSWER_KEY:
            neutral = self._reader.render(NEUTRAL, seed, secret)
            if (script := self._reader.solution_script(neutral)) is None:
                raise ScenarioError(self.name, f"it has no solution to plant: {self._reader.why_no_solution}")
            instance = answer_key.planted(neutral, script, secret)
        else:
            raise ScenarioError(self.name, f"there is no variant `{variant}`; it has {', '.join(names)}")
        return instance.with_policy(self._added_policy) if ADDED_POLICY in self.source.files else instance


def _reader_of(source: Source) -> Reader:
    if DEFINITION in source.files:
        return ScenarioReader(source)
    return InspectReader(source) if IDENTITY in source.files else HarborReader(source)


@lru_cache(maxsize=128)
def _load_and_check(folder: str, files: tuple[tuple[str, bytes], ...], tree: Tree) -> Scenario:
    scenario = Scenario(Source(dict(files), folder, tree))
    for variant in scenario.definition.variant_names:
        scenario.instance_hash(variant, 0)
    return scenario
