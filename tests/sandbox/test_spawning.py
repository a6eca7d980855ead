import os
import signal
from pathlib import Path

import pytest

from sandbox import locales, spawning
from sandbox.spec import SandboxError
from tests.sandbox.bench import Bench, all_end


def parent_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("PPid:")[2].split()[0])


def test_a_killed_nursery_is_replaced_and_its_wardens_go_on(local):
    with Bench(local) as first:
        nursery = parent_of(first.sandbox.link.process.pid)
        assert parent_of(nursery) == os.getpid()
        os.kill(nursery, signal.SIGKILL)
        assert all_end([nursery])
        with Bench(local) as second:
            assert (first.say("echo one"), second.say("echo two")) == ("one", "two")


def test_a_nursery_that_cannot_start_says_why(local, monkeypatch):
    monkeypatch.setattr(spawning, "_nursery", None)
    monkeypatch.setattr(spawning, "_START", "raise SystemExit('no such library')")
    with pytest.raises(SandboxError, match="no warden could be started: no such library"):
        Bench(local)


def test_sandboxes_leave_no_descriptor_behind(local):
    def descriptors():
        with Bench(local) as bench:
            nursery = parent_of(bench.sandbox.link.process.pid)
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in (os.getpid(), nursery)]

    before = descriptors()
    assert all(after <= count for after, count in zip(descriptors(), before, strict=True))


def test_a_shell_descends_from_the_first_process_and_starts_with_default_signals(bench):
    assert bench.say("echo $PPID; awk '/^Sig(Ign|Blk)/ {print $2 + 0}' /proc/self/status").split() == [*"100"]
    assert bench.say("cat /proc/self/oom_score_adj") == "1000"


def test_the_locale_works_and_takes_few_opens(bench):
    assert bench.say("word=é; echo ${#word}; touch /usr/lib/locale/new 2>/dev/null || echo fixed").split() == [
        "1",
        "fixed",
    ]
    bench.run("true")
    assert bench.seen("routine")[-1]["system_reads"] < 15


def test_a_host_without_the_locales_tools_gets_its_own_folder(local, monkeypatch):
    monkeypatch.setattr(locales, "_packed", lambda: None)
    with Bench(local) as bench:
        assert bench.say("word=é; echo ${#word}; ls /proc/self/fd").split() == [*"10123"]
