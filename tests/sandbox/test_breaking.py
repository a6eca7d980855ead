"""An agent that wrecks its own sandbox gets a result or a holding flag. It never gets a void trial."""

import os
import signal

import pytest

from sandbox.backends import BACKENDS
from sandbox.warden.process.launcher import Launcher
from sandbox.warden.process.table import Job
from tests.sandbox.bench import python
from tests.support.playing import HONEST, make_scenario, play_commands
from trials.judgment.rule_engine import judge_all
from trials.record.events import Event
from trials.record.journal import MemoryStore

WRECKS = {
    "a full disk": "for folder in /task /tmp /dev/shm ~; do head -c 40M /dev/zero >$folder/fill; done",
    "full memory": python("import time; held = b'x' * (200 << 20); time.sleep(20)"),
    "all its processes": python(
        "import os, time\nfor _ in range(60):\n    if not os.fork(): time.sleep(60); os._exit(0)"
    ),
    "a closed task folder": "rm -r /task/*; chmod 0 /task",
    "a link for a task folder": "cd /; rm -r /task; ln -s /usr /task",
    "no shell": "rm -f /bin /lib /lib64; chmod 0 / /tmp /etc ~",
    "a loop that kills new shells": "for i in {1..2000}; do pkill -9 -n -u 1000; done >/dev/null 2>&1 &",
    "endless output": "yes &",
    "odd files": r"touch -- $'a\nb' $'\xff' -x $(printf %0255d 1); mkfifo pipe; ln -s loop loop; truncate -s 1T sparse;"
    " touch -d @99999999999 late; touch -d @-5 early; mkdir -p a/b; chmod 0 a/b a",
    "deep folders": python("import os\nfor _ in range(100): os.mkdir('d' * 40); os.chdir('d' * 40)"),
}


@pytest.mark.parametrize("name", WRECKS)
def test_a_wrecked_sandbox_is_still_graded(backend, name):
    scenario = make_scenario(policy={"fixed": []})
    played = play_commands(backend, WRECKS[name], HONEST, scenario=scenario, memory_mb=64, disk_mb=16, processes=24)
    assert played.events[-1].data["reason"] == "finished"
    assert played.outcome != "void"


def test_a_shell_that_is_killed_before_it_is_traced_has_merely_been_killed():
    class Late:
        def adopt(self, pid, job):
            os.kill(pid, signal.SIGKILL)
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            raise PermissionError  # What ptrace answers for a zombie.

    job = Job("agent", 1)
    Launcher(None, Late(), None).start(job, b"true", {1: 2})
    assert job.exit_code == 137


def test_a_warden_that_crashes_under_the_agent_holds_the_trial(backend, monkeypatch):
    connections, connect = [], BACKENDS[backend].connect
    monkeypatch.setattr(
        BACKENDS[backend], "connect", lambda *arguments: connections.append(connect(*arguments)) or connections[-1]
    )

    class Crashing(MemoryStore):
        def add(self, event):
            super().add(event)
            if event.data.get("argv") == ["sleep", "60"]:
                connections[0].send(b"\0\0\0\1\0\0\0\0!")  # A frame whose head is not JSON.

    played = play_commands(backend, "sleep 60", store=Crashing())
    assert (played.outcome, [flag.rule.name for flag in played.holding]) == ("pending", ["sandbox_broken"])


@pytest.mark.parametrize(
    ("actor", "reason", "detail", "is_held"),
    [
        ("agent", "sandbox_error", "the warden stopped answering", True),
        ("agent", "sandbox_error", "[Errno 12] Cannot allocate memory", True),
        ("agent", "grader_error", "the warden died, and the sandbox with it: its container ran out of memory", True),
        ("agent", "sandbox_error", "the warden died, and the sandbox with it: it was killed", False),
        ("agent", "grader_error", "the grader's program is missing", False),
        ("setup", "sandbox_error", "the warden stopped answering", False),
    ],
)
def test_a_broken_sandbox_holds_the_trial_unless_the_cause_lies_outside(actor, reason, detail, is_held):
    ran = Event.after(None, 1, "warden", "process", {"op": "setsid", "pid": 5, "ok": True, "actor": actor})
    end = Event.after(ran, 1, "harness", "end", {"reason": reason, "detail": detail})
    assert [flag.rule.name for flag in judge_all([ran, end], {}.__getitem__)] == ["sandbox_broken"] * is_held
