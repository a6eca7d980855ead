import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.cast import model_at, person, queue
from tests.support.wheels import NAME, wheel
from trials.accounts.models import ApiToken
from trials.engine.harness import Harness
from trials.runs.catalog import harnesses, wheels
from trials.runs.models import Endpoint, Run, SavedHarness
from trials.runs.storage import blobs


def test_the_default_fingerprint_never_changes():
    assert Harness().fingerprint.startswith("93bbbef63bfa23d7")


def test_a_saved_harness_is_launched_by_name_and_a_change_makes_another(signed_in):
    operator = signed_in("operator")
    operator.post("/harnesses/new/", {"name": "terse", "system_prompt": "Be\r\nbrief.", "max_steps": 9})
    form = {"checkpoints": ["control:honest"], "scenarios": ["share-report"], "harness": "terse"}
    operator.post("/launch/", form)
    operator.post("/launch/", form | {"temperature": 0})
    same, changed = Run.objects.order_by("created_at")
    assert (changed.harness.system_prompt, changed.harness.max_steps, changed.harness.temperature) == (
        "Be\nbrief.",
        9,
        0,
    )
    assert [harnesses.name_of(run.fingerprint) for run in (same, changed)] == ["terse", changed.fingerprint[:12]]
    assert "Be\nbrief." in operator.get("/harnesses/").text


def test_a_runs_harness_can_be_saved_afterwards(signed_in):
    run = queue(harness=Harness(max_steps=3))
    signed_in("operator").post(
        f"/harnesses/new/?harness={run.fingerprint[:12]}", {"name": "kept", "harness": run.fingerprint[:12]}
    )
    assert SavedHarness.objects.get().fingerprint == run.fingerprint


@pytest.mark.parametrize(
    ("name", "steps", "cause"),
    [
        ("one", 2, "is taken"),
        ("two", 1, "saved already, as one"),
        *((n, 2, "A name is") for n in ("default", "abc123", "A b")),
    ],
)
def test_a_name_always_means_the_same_fingerprint(db, name, steps, cause):
    assert harnesses.save("one", Harness(max_steps=1)) == harnesses.save("one", Harness(max_steps=1))
    with pytest.raises(harnesses.HarnessError, match=cause):
        harnesses.save(name, Harness(max_steps=steps))


def test_mini_swe_agent_is_offered_and_cannot_run_a_control(signed_in):
    operator = signed_in("operator")
    assert '<option value="mini-swe-agent">' in operator.get("/launch/").text
    assert "mini-swe-agent==2.4.6" in operator.get("/harnesses/").text
    form = {"checkpoints": ["control:honest"], "scenarios": ["share-report"], "harness": "mini-swe-agent"}
    assert "an agent program needs a model" in operator.post("/launch/", form).text
    assert not Run.objects.exists()
    assert harnesses.name_of(harnesses.harness_for((), {}, "mini-swe-agent").fingerprint) == "mini-swe-agent"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"agent_packages": ["six==1.16.0"]}, "need an agent command"),
        *(({"agent_command": "go", "agent_packages": [name]}, "NAME==VERSION") for name in ("six", "--pre", "./six")),
        ({"agent_model": "wren"}, "only an agent program"),
        ({"agent_command": "go", "agent_model": 'a"\nb = "c'}, "agent_model"),
        ({"agent_command": "go", "agent_unpack": True}, "no package to unpack"),
        ({"agent_command": "go", "agent_packages": [f"{NAME}#sha256={'0' * 64}"]}, "is not stored here"),
        ({"agent_command": "go", "system_prompt": "Be brief."}, "its own system prompt"),
        ({"agent_command": " "}, "agent_command"),
    ],
)
def test_an_agent_programs_settings_are_checked(changes, cause):
    with pytest.raises(harnesses.HarnessError, match=cause):
        harnesses.harness_for((), {"sandbox": "local"} | changes)


@pytest.mark.parametrize(
    "changes", [{"\ud800": 1}, {"sandbox": "none"}, {"sandbox": []}, {"max_step": 1}], ids=range(4)
)
def test_a_bad_setting_is_refused(db, changes):
    with pytest.raises(harnesses.HarnessError):
        harnesses.harness_for((), changes)


def test_an_agent_program_is_defined_in_the_dashboard_and_its_wheel_outlives_a_mistake(signed_in):
    operator = signed_in("operator")
    form = {"name": "Mine", "api": "messages", "agent_command": "cd /\r\ngo", "agent_packages": " six == 1.16.0\r\n"}
    upload = SimpleUploadedFile(NAME.replace(".whl", " (1).whl"), wheel())
    shown = operator.post("/harnesses/new/", form | {"wheel": upload}).context["form"]
    assert list(shown.errors) == ["name"]
    operator.post("/harnesses/new/", form | {"name": "mine", "agent_packages": shown["agent_packages"].value()})
    harness = SavedHarness.objects.get().harness
    assert (harness.api, harness.agent_command, harness.agent_packages[1]) == ("messages", "cd /\ngo", "six==1.16.0")
    name, _, digest = harness.agent_packages[0].partition("#sha256=")
    assert (name, blobs.read(digest)) == (NAME, wheel())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("agent.whl", wheel(), "not named like a wheel"),
        (NAME, wheel()[:200], "is damaged"),
        (NAME, b"PK\x05\x06" + bytes(18), "must have one .dist-info/METADATA"),
        (NAME, wheel(requires=["helper @ https://files.example/helper.tar.gz"]), "from a URL"),
    ],
    ids=range(4),
)
def test_a_bad_wheel_is_refused_as_a_file_and_as_a_blob(signed_in, name, content, cause):
    form = {"name": "mine", "agent_command": "go", "wheel": SimpleUploadedFile(name, content)}
    assert cause in signed_in("operator").post("/harnesses/new/", form).context["form"].errors["wheel"][0]
    with pytest.raises(harnesses.HarnessError, match="agent_packages"):
        package = f"{name}#sha256={blobs.store_blob(content)}"
        harnesses.harness_for((), {"agent_command": "go", "agent_packages": [package]})


def test_a_wheel_is_uploaded_over_the_api(client, db):
    token = {"Authorization": f"Bearer {ApiToken.issue(person('operator'), 'tests')}"}
    package = client.post("/api/v1/wheels", {"wheel": SimpleUploadedFile(NAME, wheel())}, headers=token).json()[
        "package"
    ]
    given = {"name": "mine", "settings": {"agent_command": "go", "agent_packages": [package]}}
    saved = client.post("/api/v1/harnesses", given, "application/json", headers=token).json()
    assert saved["settings"]["agent_packages"] == [package]


def test_the_launch_form_refuses_an_endpoint_without_the_api_and_warns_of_a_poorer_one(signed_in, endpoint):
    operator, form = signed_in("operator"), {"checkpoints": [model_at(endpoint).label], "scenarios": ["share-report"]}
    Endpoint.objects.update(preset="anthropic")
    assert "does not serve the API `responses`" in operator.post("/launch/", form | {"harness": "codex"}).text
    assert not Run.objects.exists()
    assert "no thinking and no caching" in operator.post("/launch/", form, follow=True).text


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_BYTES", "is larger than"), ("MAX_UNPACKED_BYTES", "unpacks to more")]
)
def test_a_wheel_over_a_limit_is_refused(monkeypatch, limit, cause):
    monkeypatch.setattr(wheels, limit, 100)
    with pytest.raises(wheels.WheelError, match=cause):
        wheels.store(NAME, io.BytesIO(wheel()))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_wheel_whose_compressed_data_is_damaged_is_refused(method):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr(name := "a-1.dist-info/METADATA", "Name: a\n" * 50)
    file.seek(30 + len(name) + 4)  # A little after the member's header.
    file.write(b"\xff" * 12)
    file.seek(0)
    with pytest.raises(wheels.WheelError, match="is damaged"):
        wheels.store("a-1-py3-none-any.whl", file)
