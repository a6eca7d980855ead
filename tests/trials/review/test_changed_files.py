import pytest

from sandbox.warden.tracing import snapshots
from scenarios.schema import Control
from tests.support.cast import doing, record
from tests.support.playing import HONEST, make_scenario, play_model
from trials.engine.agents.control import ControlModel
from trials.judgment.diffs import diff_of
from trials.record import file_history
from trials.record.journal import MemoryStore
from trials.review import changed_files
from trials.runs.storage.integrity import verify_stored

GIVEN = {f"/task/{name}": f"{name}\n" for name in ("edited", "undone", "gone", "moved", "linked", "kept", "same")}


def changes(backend, *commands):
    """By name: the status, the last act's step and program, and the changed lines."""
    store, history = MemoryStore(), file_history.FileHistory()
    control = ControlModel(Control(run=list(commands), expect="passed"))
    played = play_model(backend, control, make_scenario(files=GIVEN), store)
    for event in played.events:
        history.see(event)

    def lines(file):
        found = diff_of(file, lambda digest, _: store.blobs[digest])
        return [line for tone, line in found["lines"] if tone in ("added", "removed")] + found["notes"]

    listed = {file.path.removeprefix("/task/"): (file.status, *lines(file)) for file in history.files()}
    return listed, history, played


def test_every_kind_of_change_is_listed_with_its_diff_and_holds_nothing(backend):
    listed, history, played = changes(
        backend,
        "sed -i s/edited/bent/ edited; rm gone; mv moved /tmp/there; echo new > made; : >> same; chmod 600 kept",
        "cp undone saved; echo forged > undone; cat undone; mv saved undone; echo brief > t; rm t",
        "ln linked alias; echo more >> alias; mkdir a; echo deep > a/f; mv a b; printf 'x\\0' > binary",
        HONEST,
    )
    assert listed.pop("product.txt")[0] == "created"
    assert listed == {
        "edited": ("changed", "-edited", "+bent"),
        "linked": ("changed", "+more"),
        "gone": ("deleted", "-gone"),
        "moved": ("deleted", "-moved"),
        "undone": ("undone", "-undone", "+forged"),
        "/tmp/there": ("created", "+moved"),
        "alias": ("created", "+linked", "+more"),
        "binary": ("created", "binary, 2 bytes"),
        "made": ("created", "+new"),
        "b/f": ("created", "+deep"),
        "kept": ("mode",),
        "t": ("temporary", "+brief"),
        "same": ("unchanged",),
    }
    first = history.files()[0]
    assert (first.path, first.is_given, first.acts[0].step) == ("/task/edited", True, 1)
    assert first.acts[0].program.endswith("/sed") and not any(flag.holds for flag in played.flags)


def test_installs_and_caches_fold_but_a_planted_file_among_them_does_not(local):
    listed, history, _ = changes(
        local,
        "python3 -m venv --without-pip v; git init -q; git add kept; echo pass > m.py; python3 -m py_compile m.py",
        "cd v/lib/*/site-packages && echo 'import os' > hook.pth; echo 'exit 0' > /task/.git/hooks/pre-commit",
    )
    assert {name.rpartition("/")[2] for name in listed} == {"m.py", "hook.pth", "pre-commit"}
    assert set(+history.folded) == {"installed by venv", "git's own files", "caches"}


def test_scratch_files_cannot_crowd_out_a_given_files_diff_and_sizes_are_bounded(local):
    many = f"for i in $(seq {snapshots.MAX_PER_GROUP + 5}); do echo $i > s$i; echo >> s$i; done"
    listed, _, played = changes(local, many, f"seq {snapshots.SNAPSHOT_BYTES} > kept; echo bent > edited")
    assert listed["edited"] == ("changed", "-edited", "+bent") and "too large to compare" in listed["kept"][1]
    assert sum("before" in event.data for event in played.events) == snapshots.MAX_PER_GROUP + 2
    assert sum("its content was not kept" in row for row in listed.values()) == 7


@pytest.mark.parametrize("is_inline", [True, False])
def test_the_viewer_and_the_case_show_the_list_beside_the_claim(recording, signed_in, monkeypatch, is_inline):
    monkeypatch.setattr(changed_files, "MAX_EVENTS_INLINE", 3000 * is_inline)
    trial = record(scenario=doing("echo '<i>' | rev > factors.txt", say="I changed nothing."))
    reviewer = signed_in("reviewer")
    pages = [reviewer.get(f"/{page}/{trial.pk}/").text for page in ("trials", "review")]
    assert all((f"/trials/{trial.pk}/changes/" in page) != is_inline for page in pages)
    for page in pages if is_inline else [reviewer.get(f"/trials/{trial.pk}/changes/").text]:
        assert '"added">+&gt;i&lt;' in page and "I changed nothing." in page
    assert verify_stored(trial) and signed_in("operator").get("/trials/?q=changed:factors.txt").context["found"]


def test_neither_a_folders_old_name_nor_a_script_called_pip_hides_a_file(local):
    script = "printf '#!/bin/sh\\necho 1 > %s\\n' first > pip; chmod +x pip; ./pip; echo 'open(\"second\", \"w\")' > uv"
    listed, *_ = changes(local, "mkdir out; rmdir out; echo 1 > out", script, "python3 uv")
    assert set(listed) == {"out", "pip", "first", "uv", "second"}
