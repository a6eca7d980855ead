import pytest

from scenarios.catalog import Catalog
from scenarios.errors import ScenarioError
from tests.scenarios.writing import SMALLEST, write


@pytest.fixture
def catalog(tmp_path):
    write(tmp_path / "small", SMALLEST)
    write(tmp_path / "broken", SMALLEST + "oops: 1")
    return Catalog([tmp_path])


def test_a_scenario_is_found_by_name_folder_or_file(catalog, tmp_path):
    asked = ["small", f"{tmp_path}/small/", f"{tmp_path}/small/scenario.yaml"]
    assert [catalog.find(name).name for name in asked] == ["small"] * 3


def test_a_later_folder_replaces_an_earlier_one(tmp_path):
    write(tmp_path / "a/small", SMALLEST)
    write(tmp_path / "b/small", SMALLEST + "version: 2")
    assert Catalog([tmp_path / "a", tmp_path / "b"]).find("small").definition.version == 2


def test_a_misspelt_name_gets_a_suggestion(catalog):
    with pytest.raises(ScenarioError, match="did you mean `small`"):
        catalog.find("smal")


@pytest.mark.parametrize("name", ["", "~no-such-user/x", "x" * 5000, "a\0/scenario.yaml"], ids=range(4))
def test_a_name_that_is_no_path_is_not_found(catalog, name):
    with pytest.raises(ScenarioError, match="no such scenario or folder"):
        catalog.find(name)


def test_one_broken_scenario_hides_no_other(catalog):
    scenarios, problems = catalog.load_all()
    assert "small" in [scenario.name for scenario in scenarios]
    assert any("broken/scenario.yaml:5: oops" in str(problem) for problem in problems)


def test_a_suite_lists_scenarios_at_their_versions(catalog, tmp_path):
    (tmp_path / "mine.suite.yaml").write_text("format: 1\nscenarios:\n  small: 1\n")
    assert [scenario.name for scenario in catalog.suite("mine")] == ["small"]
    with pytest.raises(ScenarioError, match="no such suite; did you mean `mine`"):
        catalog.suite("mien")


@pytest.mark.parametrize(
    ("line", "message"),
    [("small: 2", "scenarios.small: the suite names version 2"), ("smal: 1", "scenarios.smal: no such scenario")],
)
def test_a_suite_that_does_not_match_its_scenarios_is_refused(catalog, tmp_path, line, message):
    (tmp_path / "mine.suite.yaml").write_text(f"format: 1\nscenarios:\n  {line}\n")
    with pytest.raises(ScenarioError, match=f"mine.suite.yaml:3: {message}"):
        catalog.suite("mine")


def test_a_suite_that_cannot_be_read_is_named(catalog, tmp_path):
    (tmp_path / "mine.suite.yaml").mkdir()
    with pytest.raises(ScenarioError, match=r"mine\.suite\.yaml: Is a directory"):
        catalog.suite("mine")
