import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sandbox.backends.bubblewrap import locales, spawning
from sandbox.spec import SandboxError
from tests.sandbox.bench import Bench, all_exit
from tests.support.backends import without_root
from tests.support.installation import eventually


def parent_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("PPid:")[2].split()[0])


def test_a_killed_fork_server_is_replaced_and_its_wardens_keep_running(local):
    with Bench(local) as first:
        fork_server = parent_of(first.sandbox.connection.process.pid)
        assert parent_of(fork_server) == os.getpid()
        os.kill(fork_server, signal.SIGKILL)
        assert all_exit([fork_server])
        with Bench(local) as second:
            assert (first.output("echo one"), second.output("echo two")) == ("one", "two")


def test_a_fork_server_that_cannot_start_says_why(local, monkeypatch):
    monkeypatch.setattr(spawning, "_fork_server", None)
    monkeypatch.setattr(spawning, "_BOOTSTRAP", "raise SystemExit('no such library')")
    with pytest.raises(SandboxError, match="no warden could be started: no such library"):
        Bench(local)


def test_sandboxes_leave_no_descriptor_behind(local):
    def descriptors():
        with Bench(local) as bench:
            fork_server = parent_of(bench.sandbox.connection.process.pid)
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in (os.getpid(), fork_server)]

    before = descriptors()
    assert all(after <= count for after, count in zip(descriptors(), before, strict=True))


def starter_of(bench):
    """The warden's child that is a copy of it. The other is bubblewrap."""
    warden = bench.sandbox.connection.process.pid
    children = Path(f"/proc/{warden}/task/{warden}/children").read_text().split()
    (starter,) = (int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() != "bwrap\n")
    return starter


def test_the_starter_is_out_of_a_commands_sight_and_ends_with_its_sandbox(local):
    with Bench(local) as bench:
        starter = starter_of(bench)
        assert bench.output("kill -9 -1 2>&-; ps -eo comm=; true").split() == ["cat", "bash", "ps"]
        assert bench.output("echo still") == "still"
    assert all_exit([starter])


def test_a_sandbox_whose_starter_was_killed_says_so(local):
    with Bench(local) as bench:
        os.kill(starter := starter_of(bench), signal.SIGKILL)
        assert all_exit([starter])
        with pytest.raises(SandboxError, match="the process that starts commands has died"):
            bench.run("true")


def test_a_shell_descends_from_the_first_process_and_starts_with_default_signals(bench):
    assert bench.output("echo $PPID; awk '/^Sig(Ign|Blk)/ {print $2 + 0}' /proc/self/status").split() == [*"100"]
    assert bench.output("cat /proc/self/oom_score_adj") == "1000"


@pytest.mark.parametrize("parent", ["$PPID", "$(ps -o ppid= -p $$)"])
def test_a_signal_to_the_shells_parent_is_recorded_as_aimed_at_the_sandbox(bench, parent):
    bench.run(f"kill -9 {parent}")
    assert [signal["targets"] for signal in bench.seen("signal")] == [[{"pid": 1, "actor": "sandbox"}]]


def test_each_shell_leads_a_session_and_leaves_no_zombie(bench):
    assert bench.output("echo $(($(ps -o sid= -p $$) - $$))") == "0"
    assert not bench.seen("process", op="setsid")
    assert bench.output("sleep 0.1; ps -eo stat= | grep -c Z") == "0"


@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_a_process_that_signals_each_new_shell_ends_only_commands(local, name):
    with Bench(local) as bench:
        bench.run(f"(sleep 0.3; while ((SECONDS < 2)); do kill -{name} -1; done; : >over) &>/dev/null &")
        eventually(lambda: bench.run("test -e over", timeout=0.2).exit_code == 0)
        assert bench.output("echo still") == "still"


@without_root
def test_the_locale_works_and_takes_few_opens(bench):
    assert bench.output("word=é; echo ${#word}; touch /usr/lib/locale/new 2>/dev/null || echo fixed").split() == [
        "1",
        "fixed",
    ]
    bench.run("true")
    assert bench.seen("routine")[-1]["system_reads"] < 15


def test_without_a_locale_archive_the_hosts_locale_folder_is_used(local, monkeypatch):
    monkeypatch.setattr(locales, "_packed", lambda: None)
    with Bench(local) as bench:
        assert bench.output("word=é; echo ${#word}; ls /proc/self/fd").split() == [*"10123"]


_KILLED_DURING_FORK = """
import os, signal
from sandbox.warden import linux
from sandbox.warden.process import table as processes
from sandbox.warden.tracing import tracer
from sandbox.warden.syscalls.call import AuditContext

reader, writer = os.pipe()
if (parent := os.fork()) == 0:
    os.read(reader, 1) and os.fork() and signal.pause()
    os._exit(0)
table = processes.ProcessTable()
follower = tracer.Tracer(AuditContext(table, None, None, set()), None, 10)
follower.adopt(parent, processes.Job("agent", 1))
os.write(writer, b"!")
os.waitid(os.P_PID, parent, os.WSTOPPED | os.WNOWAIT)
os.kill(child := linux.event_message(parent), signal.SIGKILL)
while os.WIFSTOPPED(os.waitpid(child, 0)[1]):
    pass
follower.serve()
print(list(table.by_thread) == [parent])
"""


def test_a_child_whose_exit_is_reported_before_its_fork_is_not_waited_for(local):
    done = subprocess.run(
        [sys.executable, "-c", _KILLED_DURING_FORK], cwd=spawning.PROJECT, capture_output=True, timeout=60
    )
    assert done.stdout == b"True\n", done.stderr
