import asyncio
import json
import stat

import pytest
import websockets

from tests.support.installation import descendants, eventually, is_alive

QUEUE_A_SLEEPER = """
from tests.support.cast import doing, queue
result = queue(scenario=doing("echo started; sleep 300")).trials.get().pk
"""


def test_a_fresh_home_gets_private_secrets_and_a_link_that_is_printed_until_used(installation):
    server = installation.serve()
    assert server.url.startswith("http://127.0.0.1:")
    assert server.request("/healthz") == (200, {"status": "ok"})
    assert "Create the first administrator" in server.request(server.first_link.removeprefix(server.url))[1]
    assert "DEBUG" not in server.request("/static/absent.css")[1]
    assert server.request("/static/plotly.min.js")[0] == 200
    for path in (installation.home, installation.home / "secrets.json", installation.home / "escapement.sqlite3"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert f"{server.url}/welcome/" in installation.command("user", "ops", "--role", "operator").stdout
    assert "Choose another with --port" in installation.command("up", "--port", server.port, status=1).stderr
    assert "takes an IPv4 address" in installation.command("up", "--host", "::1", status=1).stderr


def test_ctrl_c_ends_running_trials_and_everything_that_they_started(installation, local):
    server = installation.serve()
    trial_id = installation.python(QUEUE_A_SLEEPER)
    eventually(lambda: any(e["data"].get("argv") == ["sleep", "300"] for e in installation.events(trial_id)))
    started = descendants(server.process.pid)
    assert server.interrupt() == 0
    assert started and eventually(lambda: not any(map(is_alive, started)))
    assert installation.events(trial_id)[-2]["data"]["reason"] == "interrupted"
    installation.command("verify", trial_id)


def test_commands_that_start_together_share_one_new_home(installation):
    processes = [installation.start("user", f"u{n}", "--role", "reviewer", "--token") for n in range(3)]
    assert [process.wait(120) for process in processes] == [0] * 3, [p.log.read_text() for p in processes]


def test_a_token_opens_the_api_and_the_socket_resumes_after_any_event(installation, local):
    token = installation.command("user", "robot", "--role", "reviewer", "--token").stdout.removesuffix("\n")
    trial = installation.json("run", "share-report", "--control", "uploads")["trials"][0]
    server = installation.serve()
    assert server.request(f"/api/v1/trials/{trial['id']}", token) == (200, trial)
    address = f"ws://127.0.0.1:{server.port}/ws/trials/{trial['id']}/"

    async def read(url, **options):
        async with websockets.connect(url, proxy=None, **options) as socket:
            return [json.loads(await socket.recv()) for _ in range(2)]

    bearer = {"additional_headers": {"Authorization": f"Bearer {token}"}}
    events, state = asyncio.run(read(address + "?after=10", **bearer))
    assert events["events"] == installation.events(trial["id"])[10:]
    assert state == {"type": "state", "trial": trial}
    for url, options in (
        (address, {}),
        (address + "?after=-1", bearer),
        (address.replace(trial["id"], "0" * 16), bearer),
        (address.replace("/ws/", "/other/"), bearer),
    ):
        with pytest.raises(websockets.InvalidStatus, match="403"):
            asyncio.run(read(url, **options))


def test_user_prints_a_link_and_needs_a_role_for_someone_new(installation):
    assert "/welcome/" in installation.command("user", "ops", "--role", "operator").stdout
    assert "has the role operator" in installation.command("user", "ops").stdout
    assert "give --role" in installation.command("user", "new", status=2).stderr
    assert "NAME:" in installation.command("user", "two words", "--role", "admin", status=2).stderr


def test_a_bad_command_or_home_gets_its_cause(installation, tmp_path):
    assert "unknown command `rnu`" in installation.command("rnu", status=2).stderr
    assert "verify" in installation.command("--help").stdout
    (tmp_path / "file").touch()
    assert "ESCAPEMENT_HOME" in installation.command("doctor", status=2, ESCAPEMENT_HOME=str(tmp_path / "file")).stderr


def test_doctor_passes_where_a_sandbox_works(installation, local):
    installation.home.chmod(0o750)
    (installation.home / "escapement.sqlite3").chmod(0o660)
    report = installation.json("doctor")
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"] and checks["sandbox local"]["ok"]
    assert not checks["secrets"]["ok"] and "chmod go-rwx" in checks["secrets"]["detail"]
