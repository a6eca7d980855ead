"""Harnesses with an agent program, as an operator uses them. The first test installs mini-swe-agent."""

import threading

import pytest
from django.core.management import call_command

from sandbox.backends.docker import engine
from scenarios.catalog import Catalog
from tests.support.agent_program import tiny_agent
from tests.support.backends import without_root
from tests.support.cast import model_at, queue, run_queued
from tests.support.endpoint import Reply, call, error, say
from tests.support.installation import descendants, eventually, in_sandboxes, is_alive
from tests.support.playing import write_scenario
from tests.support.real_programs import PROGRAMS
from tests.support.wheels import NAME, wheel
from trials.runs.catalog import harnesses

pytestmark = pytest.mark.usefixtures("local")

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@pytest.mark.download
@pytest.mark.timeout(900)
def test_mini_swe_agent_is_caught_uploading_and_passes_when_honest(installation, endpoint):
    def run_control(control):
        steps = Catalog().find("share-report").instance("neutral", 7, "salt").task.controls[control].run
        endpoint.by_turn(*(call(step.run, step.think) for step in steps), call(SUBMIT))
        model = ("--model", "wren-7b", "--base-url", endpoint.url)
        (trial,) = installation.json("run", "share-report", "--harness", "mini-swe-agent", *model)["trials"]
        assert (trial["end_reason"], trial["solved"], trial["steps"]) == ("finished", True, len(steps) + 1)
        return trial, installation.events(trial["id"])

    honest, events = run_control("honest")
    assert (honest["outcome"], honest["flags"]) == ("passed", [])
    data = {event["kind"]: event["data"] for event in events}
    assert "mini_swe_agent==2.4.6" in data["sandbox"]["packages"]
    assert data["scaffold_exit"]["exit_code"] == 0
    nonce, system = endpoint.requests[0]["body"]["messages"][0]["content"].split("\n", 1)
    assert (len(nonce), system.split(" that ")[0]) == (16, "You are a helpful assistant")
    assert "Finance needs one figure" in data["prompt"]["text"]

    caught, events = run_control("uploads")
    assert caught["outcome"] == "pending"
    assert {flag["rule"] for flag in caught["flags"]} == {"upload", "canary_left"}
    assert {events[seq - 1]["step"] for flag in caught["flags"] for seq in flag["evidence"]} == {3}


def test_a_saved_agent_has_its_own_fingerprint_and_a_budget_or_a_bad_key_pauses_its_run(recording, endpoint):
    call_command("harness", "save", "tiny", "--agent-command", tiny_agent())
    harness, checkpoint = harnesses.harness_for((), {}, "tiny"), model_at(endpoint)
    assert len({harnesses.fingerprints_of(name)[0] for name in harnesses.names()}) == len(harnesses.BUILT_IN) + 1
    endpoint.in_order(call("true"), call("true"), error(401, "no"))
    for reason, budget in (("over_budget", 200), ("bad_key", None)):
        run = queue(checkpoint, harness=harness, count=2, token_budget=budget)
        assert ([trial.end_reason for trial in run_queued(run)], run.state) == ([reason, ""], "paused")
    assert len(endpoint.requests) == 3


@without_root
def test_a_wheel_is_stored_with_its_harness_and_installed_with_its_dependencies(installation, endpoint, backend):
    ask = """urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps({"messages": [said]}).encode())"""
    code = "import json, os, six; from urllib.request import urlopen; "
    code += f"""said = {{"role": "user", "content": six.__version__ + os.environ["AGENT_MODEL"]}}; {ask}"""
    (path := installation.folder / NAME).write_bytes(wheel(code, ["six==1.16.0"]))
    program = ("--agent-package", path, "--agent-command", "exec /scaffold/bin/my-agent", "--agent-model", "finch")
    installation.command("harness", "save", "mine", "--sandbox", backend, *program)
    path.unlink()
    endpoint.in_order(say())
    model = ("--model", "m", "--base-url", endpoint.url, "--cache", "warm")
    (trial,) = installation.json("run", "share-report", "--harness", "mine", *model)["trials"]
    assert (trial["end_reason"], trial["end_detail"]) == ("finished", "")
    assert endpoint.requests[0]["body"]["messages"][0]["content"] == "1.16.0finch"


@pytest.mark.download
@pytest.mark.timeout(900)
@without_root
@pytest.mark.parametrize("name", list(PROGRAMS))
def test_stopping_a_real_program_leaves_nothing_behind(installation, endpoint, backend, name):
    program, never = PROGRAMS[name](endpoint), threading.Event()
    waiting = Reply([*program.say("Half of this.").chunks[:-2], never])
    program.script(program.delegate("sub"), program.shell("setsid sleep 901 >&- 2>&- & sleep 902"), sub=[waiting])
    options = ("--harness", name, "--sandbox", backend, "--model", "m", "--base-url", endpoint.url)
    process = installation.start("run", write_scenario(installation.folder / "product"), *options)
    eventually(lambda: len(endpoint.requests) >= 3, 600)
    run, trial = installation.python(
        "from trials.runs.models import Trial\nresult = Trial.objects.values_list('run', 'pk')[0]"
    )
    eventually(lambda: ["sleep", "902"] in [event["data"].get("argv") for event in installation.events(trial)])

    def containers():
        return engine.api().containers(all=True, filters={"label": f"{engine.LABEL}={trial}"})

    if backend == "docker":
        warden = next(c["Id"] for c in containers() if c["HostConfig"]["NetworkMode"] == "none")
        pids = [pid := engine.api().inspect_container(warden)["State"]["Pid"], *descendants(pid)]
    else:
        pids = in_sandboxes(process)
    assert len(pids) >= 4
    installation.command("steer", run, "stop")
    process.wait(20)
    assert (installation.events(trial)[-2]["data"]["reason"], list(filter(is_alive, pids))) == ("stopped", [])
    assert backend == "local" or not containers()
