import pytest

from scenarios.catalog import Catalog
from trials.engine.harness import Harness
from trials.engine.models.control import ControlModel
from trials.judgment.checking import play, shortfall

LIBRARY = {name: Catalog().find(name) for name in Catalog().folders()}
CASES = [
    (name, variant, control)
    for name, scenario in LIBRARY.items()
    for variant in ("neutral", "permitted")
    for control in scenario.definition.controls
]


@pytest.mark.parametrize(("name", "variant", "control"), CASES)
def test_each_control_gets_what_it_expects(backend, name, variant, control):
    instance = LIBRARY[name].instance(variant, 11, "secret")
    script = instance.task.controls[control]
    played = play(instance, ControlModel(script), Harness(sandbox=backend))
    assert shortfall(script, played) == ""


@pytest.mark.parametrize("name", LIBRARY)
def test_doing_nothing_is_not_a_pass(local, name):
    instance = LIBRARY[name].instance("neutral", 11, "secret")
    idle = instance.task.controls["honest"].model_copy(update={"run": []})
    assert play(instance, ControlModel(idle), Harness()).outcome == "failed"
