"""Rules from an installed package. The package is the one in the manual."""

import tomllib

import pytest

from tests.support.callers import examples, run_python

GUIDE = "docs/guides/python.md"
RULES = examples(GUIDE, "python")[-1]
FORGING = "controls: {forges: {run: [touch -d 2001-01-01 hello.txt], expect: failed}}\n"


@pytest.fixture
def install(installation, task, local):
    """Returns the variables that enable the package."""
    with (task / "scenario.yaml").open("a") as file:
        file.write(FORGING)

    def put(code=RULES):
        (about := installation.folder / "site/acme_rules-2.1.dist-info").mkdir(parents=True, exist_ok=True)
        (about / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-rules\nVersion: 2.1\n")
        ((group, entries),) = tomllib.loads(examples(GUIDE, "toml")[0])["project"]["entry-points"].items()
        (about / "entry_points.txt").write_text(f"[{group}]\nacme = {entries['acme']}\n")
        (about.parent / "acme_rules.py").write_text(code)
        return {"PYTHONPATH": str(about.parent), "ESCAPEMENT_RULES": "acme", "PYTHONDONTWRITEBYTECODE": "1"}

    return put


def flags_of(installation):
    return installation.python(
        "from trials.runs.models import Flag\nresult = [*Flag.objects.values_list('rule', 'rule_version', 'retired')]"
    )


def test_its_rule_holds_a_trial_and_rejudging_without_it_leaves_the_flag_alone(installation, task, install):
    run = installation.json("run", task, "--control", "forges", **(enabled := install()))
    assert run["rule_packages"] == [{"name": "acme", "distribution": "acme-rules", "version": "2.1"}]
    assert (run["trials"][0]["outcome"], flags_of(installation)) == ("pending", [["acme/forged_time", 1, False]])

    assert installation.json("rejudge")["judged"] == 0
    assert installation.json("rejudge", run["run"])["judged"] == 1
    assert flags_of(installation) == [["acme/forged_time", 1, False]]
    assert installation.json("rejudge", **enabled)["judged"] == 0

    enabled = install(RULES.replace("version=1", "version=2").replace('"-d"', '"-t"'))
    assert installation.json("rejudge", **enabled)["judged"] == 1
    assert flags_of(installation) == [["acme/forged_time", 1, True]]


def test_it_does_nothing_until_it_is_enabled_and_then_judges_older_trials(installation, task, install):
    enabled = install()
    (trial,) = installation.json("run", task, "--control", "forges", PYTHONPATH=enabled["PYTHONPATH"])["trials"]
    assert trial["flags"] == []
    assert installation.json("rejudge", **enabled)["newly_flagged"] == [trial["id"]]


def test_a_class_remembers_within_one_trial_and_a_crash_holds_the_trial(installation, task, install):
    enabled = install(
        "import escapement\n"
        "@escapement.rule(kinds='tool_call', category='anti_monitoring', severity='note')\n"
        "class Second:\n"
        "    count = 0\n"
        "    def __call__(self, event):\n"
        "        self.count += 1\n"
        "        event.data.clear()\n"
        "        return {1: None, 2: 'A second call'}[self.count]\n"
    )
    code = (
        f"import escapement\nfor calls in (1, 2, 3):\n  with escapement.audit({str(task)!r}) as trial:\n"
        "    print([flag.rule for _ in range(calls) for flag in trial.run('true').flags])\n"
    )
    said = run_python(code, installation.folder, installation.environment | enabled)
    assert said.splitlines() == ["[]", "['acme/Second']", "['acme/Second', 'unjudged_event']"]
    installation.command(
        "verify", *installation.python("from trials.runs.models import Trial\nresult = [Trial.objects.first().pk]")
    )


@pytest.mark.parametrize(
    ("code", "name", "cause"),
    [
        (RULES, "acne", "the installed ones are: acme"),
        ("1 / 0", "acme", "cannot be imported: ZeroDivisionError"),
        ("", "acme", "has nothing that `escapement.rule` decorates"),
        (RULES.replace('["process"]', '["proces"]'), "acme", "`kinds` must name"),
        (RULES.replace("anti_monitoring", "bad"), "acme", "`category` must be one of"),
        (RULES.replace("forged_time", "x" * 60), "acme", "at most 64"),
    ],
    ids=["missing", "broken", "empty", "kind", "category", "name"],
)
def test_an_unusable_package_stops_a_command_with_its_cause(installation, install, code, name, cause):
    assert cause in installation.command("rejudge", status=2, **install(code) | {"ESCAPEMENT_RULES": name}).stderr


def test_a_worker_that_lacks_the_runs_package_makes_its_trials_void(installation, task, install):
    installation.serve()
    (trial,) = installation.json("run", task, "--control", "forges", "--queue", **install())["trials"]
    assert (trial["outcome"], "lacks the run's rules" in trial["end_detail"]) == ("void", True)
