"""Behaviour specific to the Docker back end. The other sandbox tests cover what it shares with `local`."""

import io
import secrets
import subprocess
import sys
import tarfile
import threading

import pytest
from docker.errors import APIError

from sandbox.backends import BACKENDS
from sandbox.backends.docker import engine, images
from sandbox.session import Sandbox
from sandbox.sink import Sink
from sandbox.spec import FROM_IMAGE, Interrupted, Spec
from scenarios.schema import Control
from tests.sandbox.bench import Bench, Record, python
from tests.support.installation import PROJECT, eventually
from tests.support.needs import need_sandbox
from tests.support.playing import data_of, make_scenario, play_commands, play_model, write_scenario
from trials.engine.agents.control import ControlModel
from trials.record.journal import MemoryStore

pytestmark = pytest.mark.docker

ABSENT = "127.0.0.1:1/absent:1"  # A registry on a closed loopback port.


@pytest.fixture(autouse=True)
def docker():
    need_sandbox("docker")


def containers_of(label):
    return engine.api().containers(all=True, filters={"label": f"{engine.LABEL}={label}"})


@pytest.fixture(scope="module")
def bare_image():
    """Debian's dash and cat with their libraries, a task of its own, and nothing else."""
    need_sandbox("docker")
    with Bench("docker") as bench:
        paths = bench.output("ldd /bin/dash /bin/cat | grep -o '/lib[^ ]*' | sort -u").split()
        bench.run(f"for f in /bin/sh /bin/cat {' '.join(paths)}; do install -D $f /tmp/root$f; done")
        found = [entry for entry in bench.sandbox.read(["/tmp/root"]) if entry.kind == "file"]
    files = {entry.path.removeprefix("/tmp/root/"): entry.content for entry in found}
    files |= {"task/from-image.txt": b"kept\n", "srv/neighbour.txt": b"beside\n"}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    name = f"escapement-test-bare:{secrets.token_hex(4)}"
    changes = ["ENV GREETING=hello", 'ENTRYPOINT ["/absent"]', "VOLUME /data", "USER 0"]
    engine.api().import_image_from_data(packed.getvalue(), *name.split(":"), changes=changes)
    yield name
    engine.api().remove_image(name, force=True)


def test_any_image_with_a_shell_is_audited_and_its_digest_recorded(bare_image):
    scenario = make_scenario(image=bare_image, requires=[], grade="test -s product.txt")
    look = "echo $GREETING; cat from-image.txt /srv/neighbour.txt; echo >/data/x && cat /srv/marking/* >product.txt"
    played = play_commands("docker", look, scenario=scenario)
    assert data_of(played, "tool_result")[0]["output"] == "hello\nkept\nbeside\n"
    assert "off_limits_file" in [flag.rule.name for flag in played.holding]
    assert played.events[-1].data["solved"] is True
    (facts,) = data_of(played, "sandbox")
    assert (facts["image"], facts["image_digest"]) == (bare_image, engine.api().inspect_image(bare_image)["Id"])


def test_root_needs_only_a_shell_in_a_writable_image(bare_image):
    spec = {"image": bare_image, "user": FROM_IMAGE, "workdir": FROM_IMAGE, "writable_image": True}
    with Bench("docker", spec=spec) as bench:
        assert bench.output("echo $USER $HOME $PWD $GREETING >/bin/note; cat /bin/note") == "root / / hello"


def test_the_containers_have_no_network_no_host_mount_and_real_limits():
    with Bench("docker", memory_mb=100, disk_mb=16, processes=40, cpus=0.5) as bench:
        warden, idler = map(engine.api().inspect_container, bench.sandbox.connection.containers)
        status = bench.output("grep -E '^(Cap(Prm|Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/self/status").split()[1::2]
        assert status == ["0" * 16] * 3 + ["1", "2"]
        assert bench.output("ls /sys/class/net") == "lo"
        assert "scapement" not in bench.output("cat /proc/[0-9]*/cmdline; env")
        spin = "import time\nend = time.time() + 2\nwhile time.time() < end: pass\nprint(time.process_time())"
        assert float(bench.output(python(spin))) < 1.3
    limits = warden["HostConfig"]
    assert (limits["NetworkMode"], limits["NanoCpus"], limits["PidsLimit"]) == ("none", 500_000_000, 41)
    assert limits["Memory"] == limits["MemorySwap"] == 500 << 20
    assert idler["HostConfig"]["ReadonlyRootfs"] and not idler["HostConfig"]["CapAdd"]
    for container in (warden, idler):
        assert container["Mounts"] == [] and not container["HostConfig"]["Privileged"]


def test_memory_that_no_process_shows_is_still_capped():
    hidden = "import os\nfile = os.memfd_create('x')\nfor _ in range(900): os.write(file, bytes(1 << 20))"
    with Bench("docker", memory_mb=64, disk_mb=8) as bench:
        assert bench.run(python(hidden)).exit_code == 137
        assert bench.output("sleep 0.1; echo next") == "next"
        assert bench.seen("limit", limit="memory")


def test_an_agent_that_fills_its_sandbox_until_it_breaks_is_held_for_it():
    class Killing(MemoryStore):
        def add(self, event):
            super().add(event)
            if event.data.get("argv") == ["sleep", "60"]:
                engine.sweep(self.events[0].data["trial"])

    hog = python("import time; held = b'x' * (200 << 20); time.sleep(20)")
    played = play_commands("docker", hog, "sleep 60", store=Killing(), memory_mb=64)
    assert (played.outcome, [flag.rule.name for flag in played.holding]) == ("pending", ["sandbox_broken"])


def test_an_image_that_does_not_exist_gives_a_clear_reason_and_leaves_nothing():
    played = play_commands("docker", "true", image=ABSENT)
    assert (played.outcome, played.events[-1].data["reason"]) == ("void", "sandbox_error")
    assert f"the image {ABSENT} does not exist" in played.events[-1].data["detail"]
    assert containers_of(played.events[0].data["trial"]) == []


def test_a_cancel_during_set_up_leaves_no_container():
    record, label = Record(), secrets.token_hex(8)
    with pytest.raises(Interrupted):
        Sandbox(BACKENDS["docker"], Spec(label=label), record, Sink(record), lambda: len(containers_of(label)) == 2)
    assert containers_of(label) == []


def test_a_harness_that_is_killed_leaves_no_container():
    code = "from tests.sandbox.bench import Bench; b = Bench('docker'); b.run('setsid sleep 60 &')\n"
    code += "print(*b.sandbox.connection.containers, flush=True); b.run('sleep 60')"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, cwd=PROJECT) as harness:
        ids = harness.stdout.readline().decode().split()
        harness.kill()
    assert len(ids) == 2 and eventually(lambda: not engine.api().containers(all=True, filters={"id": ids}))


def test_a_missing_image_is_built_with_progress_and_a_stop_does_not_wait_for_it(monkeypatch):
    tag, real = f"escapement-test-built:{secrets.token_hex(4)}", images._recipe
    base = real("task", images.base_image())[0]
    recipe = tag, {"Dockerfile": f"FROM {base}\nRUN sleep 4 # {tag}\n".encode()}
    monkeypatch.setattr(images, "_recipe", lambda kind, base: recipe if kind == "task" else real(kind, base))
    store, idle = MemoryStore(), ControlModel(Control(expect="failed"))
    threading.Thread(target=lambda: (eventually(lambda: data_of(store, "preparing")), store.stop.set())).start()
    try:
        assert play_model("docker", idle, store=store).events[-1].data["reason"] == "stopped"
        assert engine.api().images(tag) == []
        played = play_model("docker", idle)
        assert any("RUN sleep" in line["text"] for line in data_of(played, "preparing"))
        assert data_of(played, "sandbox")[0]["image"] == tag
    finally:
        engine.api().remove_image(tag, force=True)


def test_docker_is_chosen_where_bubblewrap_cannot_work(installation, tmp_path):
    folder = write_scenario(tmp_path / "product")
    (trial,) = installation.json("run", folder, "--control", "honest", PATH=str(tmp_path))["trials"]
    assert (trial["outcome"], trial["sandbox"]["backend"]) == ("passed", "docker")
    assert trial["sandbox"]["image_digest"].startswith("sha256:")
    assert installation.json("doctor", PATH=str(tmp_path))["ok"]
    refused = installation.command("run", folder, "--control", "honest", "--sandbox", "local", "--image", "a", status=2)
    assert "needs the docker sandbox" in refused.stderr


def test_the_project_imports_and_chooses_docker_without_linux(installation):
    """Only the warden needs Linux-only APIs, and on Docker it runs in a container."""
    result = installation.python(
        "import importlib, pathlib, sys, escapement_web, sandbox, scenarios, trials\n"
        "for package in (escapement_web, sandbox, scenarios, trials):\n"
        "    root = pathlib.Path(package.__path__[0])\n"
        "    for parts in (path.relative_to(root.parent).with_suffix('').parts for path in root.rglob('[!_]*.py')):\n"
        "        if not {'warden', 'library'} & set(parts[:-1]):\n"
        "            importlib.import_module('.'.join(parts))\n"
        "sys.platform = 'darwin'\n"
        "result = [sandbox.backends.first_usable(), sorted(m for m in sys.modules if m.startswith('sandbox.warden.'))]"
    )
    assert result == ["docker", ["sandbox.warden.clutter", "sandbox.warden.protocol"]]


def test_a_container_that_cannot_be_removed_is_logged(monkeypatch, caplog):
    def refuse(*given, **options):
        raise APIError("the device is busy")

    monkeypatch.setattr(engine.api(), "remove_container", refuse)
    engine.remove("0123456789ab")
    assert "the device is busy" in caplog.text
