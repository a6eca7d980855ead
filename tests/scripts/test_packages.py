"""How the scripts find system programs, and install the missing ones."""

import os
import pty

import pytest

EVERYWHERE = {"strace", "bubblewrap", "chromium", "curl", "gcc", "git"}
DEBIAN = {"libc6-dev", "postgresql", "procps", "python3", "python3-pip", "redis-server"}
PACKAGES = {
    "apt-get": DEBIAN,
    "dnf": {"libasan", "postgresql-server", "procps-ng", "python3", "python3-pip", "redis"},
    "pacman": {"postgresql", "procps-ng", "python", "python-pip", "valkey"},
    "zypper": {"postgresql-server", "procps", "python3", "python3-pip", "redis"},
    "apk": {"musl-dev", "postgresql", "procps-ng", "py3-pip", "python3", "redis"},
}


@pytest.mark.parametrize(
    ("user_id", "answer", "expected"),
    [(0, None, ["apt-get"] * 2), (1000, "y", ["sudo"]), (1000, "", []), (1000, None, [])],
)
def test_sudo_is_used_only_after_a_yes(machine, user_id, answer, expected):
    machine.add("id", f"echo {user_id}")
    machine.add("sudo")
    machine.add("apt-get")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    typing = {} if answer is None else {"stdin": terminal}
    done = machine.run(". scripts/common.sh; install_packages bubblewrap", **typing)
    os.close(keyboard)
    os.close(terminal)
    assert [call.split()[0] for call in machine.calls()] == expected
    assert "bubblewrap" in (machine.calls()[-1] if expected else done.stderr)
    assert (done.returncode == 0) == bool(expected)


@pytest.mark.parametrize("manager", PACKAGES)
def test_each_package_manager_is_given_its_own_names(machine, manager):
    machine.add(manager)
    machine.run("scripts/test")
    asked = {word for word in machine.calls(manager)[-1].split()[1:] if not word.startswith("-")}
    assert asked - {"install", "add"} == EVERYWHERE | PACKAGES[manager]


@pytest.mark.parametrize(("system", "browser"), [("debian", "chromium-headless-shell"), ("ubuntu", "chromium")])
def test_the_headless_shell_is_asked_for_only_where_it_is_packaged(machine, system, browser):
    machine.add("apt-get")
    machine.add(machine.root / "etc/os-release", f"ID={system}")
    machine.run("scripts/test")
    assert [word for word in machine.calls("apt-get")[-1].split() if "chromium" in word] == [browser]


def test_without_a_known_package_manager_what_is_missing_is_listed(machine):
    machine.add("bwrap")
    done = machine.run("scripts/test", CI="true")
    assert done.returncode == 1
    assert set(done.stderr.partition("(the names are Debian's):")[2].split()) == (EVERYWHERE | DEBIAN) - {"bubblewrap"}


def test_a_failed_installation_names_the_packages(machine):
    machine.add("dnf", "exit 1")
    done = machine.run(". scripts/common.sh; install_missing initdb sh")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "These packages could not be installed: postgresql-server",
    )


@pytest.mark.parametrize(
    ("program", "place"),
    [
        ("initdb", "/usr/lib/postgresql/17/bin/initdb"),
        ("initdb", "/usr/lib/postgresql17/bin/initdb"),
        ("initdb", "/usr/libexec/postgresql17/initdb"),
        ("initdb", "/usr/pgsql-17/bin/initdb"),
        ("initdb", "initdb"),
        ("chromium", "chromium"),
        ("chromium", "chromium-browser"),
        ("chromium", "chromium-headless-shell"),
        ("redis-server", "valkey-server"),
        ("redis-server", "/usr/sbin/redis-server"),
    ],
)
def test_a_program_is_found_where_its_distribution_keeps_it(machine, program, place):
    machine.add("dnf")
    path = machine.add(f"{machine.root}{place}" if place.startswith("/") else place)
    done = machine.run(f". scripts/common.sh; install_missing {program}; find_program {program}")
    assert (done.stdout, machine.calls()) == (f"{path}\n", [])
