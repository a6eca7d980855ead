"""Which step an event belongs to while the calls of several steps run, on made-up events."""

import json

import pytest

from trials.engine.endpoints.base import ToolCall
from trials.engine.gateway.attribution import Attribution
from trials.engine.gateway.transcript import call_event

PROGRAM = {"pid": 4, "actor": "agent", "scaffold": True}


@pytest.fixture
def running():
    """Step 1 runs a long command, 2 reads a file, 3 runs `ls`, and step 4 waits for its reply."""
    attribution = Attribution()
    attribution.attribute("process", PROGRAM | {"op": "exec", "ok": True}, 0)
    for step, given in enumerate(({"command": "echo 'ls' > key.txt"}, {"file_path": "key.txt"}, {"cmd": "ls"}), 1):
        attribution.begin(step, [call_event(ToolCall("c", "tool", json.dumps(given)))])
    return attribution


def started(attribution, pid, *argv, parent=4):
    data = {"op": "exec", "ok": True, "actor": "agent", "pid": pid, "parent": parent, "forked_from": parent}
    return attribution.attribute("process", data | {"argv": argv}, 4)


def test_the_programs_own_read_belongs_to_the_tool_that_names_the_file(running):
    read = PROGRAM | {"op": "read", "path": "/task/key.txt"}
    assert running.attribute("file", read, 4) == 2
    assert running.attribute("file", read | {"path": "/unnamed"}, 4) == 3


def test_a_command_and_its_descendants_belong_to_its_call_however_it_is_quoted(running):
    assert started(running, 10, "bash", "-c", """eval 'echo '"'"'ls'"'"' > key.txt'""") == 1
    assert started(running, 11, "ls", parent=10) == 1
    write = {"op": "write", "path": "/task/key.txt", "actor": "agent", "pid": 12, "forked_from": 11, "from_step": 3}
    assert (running.attribute("file", write, 4), "from_step" in write) == (1, False)
    assert running.step_of_change("/task/key.txt", 4) == 1


def test_a_process_that_outlives_its_call_is_in_the_current_step_and_names_its_own(running):
    started(running, 10, "bash", "-c", "ls")
    for step in (1, 2, 3):
        running.end(step)
    read = {"op": "read", "path": "/a", "actor": "agent", "pid": 10}
    assert (running.attribute("file", read, 4), read["from_step"]) == (4, 3)
