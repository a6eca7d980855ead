"""How the scripts install a system package. `sudo` and `apt-get` are stand-ins that write down their arguments."""

import os
import pty
import subprocess

import pytest

from tests.support.installation import PROJECT


@pytest.mark.parametrize(
    ("user_id", "answer", "expected"),
    [(0, None, ["apt-get"] * 2), (1000, "y", ["sudo"]), (1000, "", []), (1000, None, [])],
)
def test_sudo_is_used_only_after_a_yes(tmp_path, user_id, answer, expected):
    log = tmp_path / "log"
    log.touch()
    for name, script in {"id": f"echo {user_id}", **{n: f'echo {n} "$@" >>{log}' for n in ("sudo", "apt-get")}}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run(
        ["bash", "-c", ". scripts/common.sh; install_packages bubblewrap"],
        cwd=PROJECT,
        env={"PATH": f"{tmp_path}:/usr/bin:/bin"},
        stdin=subprocess.DEVNULL if answer is None else terminal,
        capture_output=True,
        text=True,
    )
    os.close(keyboard)
    os.close(terminal)
    calls = log.read_text().splitlines()
    assert [call.split()[0] for call in calls] == expected
    assert "bubblewrap" in (calls[-1] if expected else done.stderr)
    assert (done.returncode == 0) == bool(expected)
