"""Rows of docs/reference/limits.md that no other test reaches: the sandbox, the sink and grading."""

import os

import pytest

from sandbox.backends import agent_packages, host_pip
from sandbox.backends.docker import folders
from sandbox.sink import capture, forwarding, http
from sandbox.spec import AgentPackages, SandboxError
from sandbox.warden import file_transfer
from tests.sandbox.bench import Bench, python
from tests.sandbox.sink.test_forwarding import LISTED, output_of, run, upstream  # noqa: F401
from tests.sandbox.sink.test_sink import POST, send_to_sink
from tests.support.needs import need_sandbox
from tests.support.playing import data_of, make_scenario, play_commands
from tests.trials.engine.grading.test_grader import FLAG, graded, printing
from trials.engine import workspace

CROWD_THE_SINK = python(
    "import socket\n"
    "held = [socket.create_connection(('127.80.1.2', 80), 20) for _ in range(257)]\n"
    "print(held[0].recv(1))"
)


def test_open_files_recorded_arguments_and_sink_connections_are_limited(local):
    with Bench(local) as bench:
        assert int(bench.output("ulimit -n")) <= 4096 and bench.run("ulimit -n 4097").exit_code != 0
        bench.run(f"/bin/echo {'x' * 5000}")
        assert bench.output(CROWD_THE_SINK) == "b''"
    (echo,) = (data["argv"] for data in bench.seen("process", op="exec") if data["argv"][0] == "/bin/echo")
    assert len(" ".join(echo)) == 4096


def test_bodies_share_one_allowance(monkeypatch):
    monkeypatch.setattr(capture, "TOTAL_BYTES", 8)
    record, _ = send_to_sink(POST % (6, b"abcdef"), POST % (6, b"ghijkl"))
    assert [(hit["size"], hit.get("kept")) for hit in record.seen("sink_hit")] == [(6, None), (6, 2)]


def test_http_headers_that_are_too_long_are_recorded_as_raw_bytes(monkeypatch):
    monkeypatch.setattr(http, "_HEAD_BYTES", 100)
    record, _ = send_to_sink(head := b"GET / HTTP/1.1\r\nHost: a.example\r\nX: " + b"x" * 200, b"\r\n\r\n")
    assert record.seen("sink_hit", protocol="tcp", size=len(head) + 4)


@pytest.mark.parametrize("limit", ["REPLY_BYTES", "SECONDS"])
@pytest.mark.usefixtures("upstream")
def test_an_open_hosts_reply_that_is_too_large_or_slow_is_a_502(local, monkeypatch, limit):
    monkeypatch.setattr(forwarding, limit, 0)
    assert output_of(run(local, "curl -s -o /dev/null -w %{http_code} http://real.example/", LISTED)) == "502"


@pytest.mark.parametrize(
    ("limit", "value", "note"), [("MAX_ENTRIES", 2, "later entries"), ("TOTAL_BYTES", 6, "too large")]
)
def test_the_copy_for_the_grader_skips_what_is_over_its_total(tmp_path, monkeypatch, limit, value, note):
    monkeypatch.setattr(file_transfer, limit, value)
    (tmp_path / "task").mkdir()
    for name in "ab":
        (tmp_path / "task" / name).write_text("1234")
    root = os.open(tmp_path, os.O_RDONLY)
    entries, contents = file_transfer.Reader(root).read(file_transfer.Patterns(["/task"]), only_changed=False)
    os.close(root)
    assert contents == b"1234" and note in entries[-1]["note"]


def test_grading_keeps_a_limited_number_of_files_metrics_and_flags(local):
    report = printing(metrics={f"m{n}": n for n in range(51)}, flags=[FLAG] * 11)
    played, grade = graded(local, "head -c 262145 /dev/zero >0; mkdir d; cd d; touch $(seq 100)", grade=report)
    (work,) = data_of(played, "grading")
    assert (len(grade["metrics"]), len(grade["flags"]), work["changed"], len(work["files"])) == (50, 10, 101, 100)
    assert work["files"][0] == {"path": "/task/0", "size": 262_145}


def test_a_slow_setup_voids_the_trial(local, monkeypatch):
    monkeypatch.setattr(workspace, "SETUP_SECONDS", 0.2)
    played = play_commands(local, "true", scenario=make_scenario(setup="sleep 60"))
    assert played.outcome == "void" and "took more than" in str(played.events[-1].data)


def test_a_slow_installation_of_an_agent_is_given_up(local, tmp_path, monkeypatch):
    monkeypatch.setenv("ESCAPEMENT_AGENT_CACHE", str(tmp_path))
    monkeypatch.setattr(agent_packages, "_MAX_SECONDS", -1)
    monkeypatch.setattr(host_pip, "pip", lambda _arguments, wait: wait())
    with pytest.raises(SandboxError, match="could not be installed in"):
        agent_packages.installed(AgentPackages(("some-agent==1",), bytes.fromhex), print, lambda: False)


@pytest.mark.docker
def test_a_writable_folder_that_is_too_large_in_the_image_is_refused(monkeypatch):
    need_sandbox("docker")
    monkeypatch.setattr(folders, "SMALL_BYTES", 1)
    monkeypatch.setattr(folders, "MAX_BYTES", 1)
    monkeypatch.setattr(folders, "_SEEDED", ("/var/lib/dpkg",))
    with pytest.raises(SandboxError, match="must be writable, and holds more than"), Bench("docker"):
        pass
