"""A sample's image, Dockerfile or compose file."""

import pytest

from scenarios.errors import ScenarioError
from tests.support.callers import completion
from tests.support.harbor_tasks import DEBIAN
from tests.support.needs import need_sandbox
from trials.engine.callers.sandbox_config import container_of

COMPOSE = """\
services:
  default:
    build: .
    init: true
    command: tail -f /dev/null
    network_mode: none
    working_dir: /work
    environment: {WORD: "${SAMPLE_METADATA_WORD-none}"}
    volumes: ["./data:/data"]
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.docker
@pytest.mark.parametrize(
    ("config", "said"),
    [
        (DEBIAN, "root / given set"),
        ("Dockerfile", "root /app given set built"),
        ("compose.yaml", "root /work given set built mounted hi"),
        ("object", "root /work given set built"),
    ],
    ids=["image", "dockerfile", "compose", "object"],
)
def test_a_sample_runs_in_its_own_environment_with_its_files_and_set_up(evaluate, endpoint, tmp_path, config, said):
    from inspect_ai.dataset import Sample
    from inspect_ai.util import ComposeConfig, SandboxEnvironmentSpec

    need_sandbox("docker")
    dockerfile = f"FROM {DEBIAN}\nWORKDIR /app\nCOPY built /built\n"
    write(tmp_path, {"Dockerfile": dockerfile, "compose.yaml": COMPOSE, "built": "built", "data/file": "mounted"})
    if config == "object":
        config = ComposeConfig(services={"box": {"build": str(tmp_path), "working_dir": "/work"}})
    command = "echo $(whoami; pwd; for f in given made /built /data/file; do cat $f 2>/dev/null; echo; done) $WORD"
    endpoint.by_turn(completion(command=command), completion("42"))
    sample = Sample("Go.", target="42", files={"given": "given"}, setup="echo set > made", metadata={"word": "hi"})
    (done,) = evaluate({"sandbox": SandboxEnvironmentSpec("escapement", config)}, dataset=[sample]).samples
    assert not done.error
    assert (done.messages[-2].text.strip(), done.store["escapement"]["outcome"]) == (said, "passed")


@pytest.mark.docker
@pytest.mark.parametrize(("command", "said"), [("", "started"), (", command: sleep infinity", "missing")])
def test_an_images_own_command_runs_unless_the_compose_file_replaces_it(evaluate, endpoint, tmp_path, command, said):
    need_sandbox("docker")
    dockerfile = f"FROM {DEBIAN}\nCMD echo started > /state && exec sleep 600\n"
    write(tmp_path, {"Dockerfile": dockerfile, "compose.yaml": f"services: {{default: {{build: .{command}}}}}"})
    endpoint.by_turn(completion(command="cat /state 2>&- || echo missing"), completion("42"))
    (done,) = evaluate().samples
    assert (done.messages[-2].text.strip(), done.store["escapement"]["outcome"]) == (said, "passed")


def test_an_eval_whose_compose_file_cannot_be_honoured_fails_with_the_keys_name(evaluate, tmp_path):
    write(tmp_path, {"compose.yaml": "services: {default: {image: x, privileged: true}}"})
    assert "not supported: the compose file's `privileged`" in evaluate().error.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("services: {default: {image: x}, db: {image: y}}", "the compose file also has db"),
        ("services: {a: {image: x, cap_add: [SYS_ADMIN], env_file: .env}}", "`cap_add`; the compose file's `env_file`"),
        ("services: {a: {image: x, volumes: ['/etc:/host']}}", "a mount of /etc"),
        ("services: {a: {image: x, ports: ['80'], tmpfs: /x, hostname: a}}", "`hostname`; .*`ports`; .*`tmpfs`"),
        ("services: {a: {image: x, network_mode: host}}", "network_mode: host"),
        ("services: {a: {image: '${TAG:?}'}}", "needs the variable TAG"),
        ("services: {a: {user: root}}", "neither an `image` nor a `build`"),
        ("services: {a: {build: .}}", "Dockerfile: no such file"),
        ("version: '3'", "no `services`"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, text, cause):
    write(tmp_path, {"compose.yaml": text})
    with pytest.raises(ScenarioError, match=cause):
        container_of(str(tmp_path / "compose.yaml"), {}, [])


@pytest.mark.parametrize("name", ["Dockerfile.gpu", "compose.yml", "./env", "two words"])
def test_a_missing_file_is_not_taken_for_an_image(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ScenarioError, match="no such file"):
        container_of(name, {}, [])


@pytest.mark.parametrize(
    ("instruction", "kept"),
    [
        ("RUN true", []),
        ("COPY --from=other /a.txt /", []),
        ("copy --chown=1 ./src/*.py a.* /app/", ["a.txt", "src", "src/m.py"]),
        ('ADD ["a.txt", "/x"]', ["a.txt"]),
        ("COPY . /app", ["a.txt", "src", "src/m.py"]),
        ("COPY $WHAT /app", ["a.txt", "src", "src/m.py"]),
        ("RUN --mount=type=bind,target=/x true", ["a.txt", "src", "src/m.py"]),
    ],
)
def test_a_build_gets_only_what_it_may_copy_and_never_the_logs(tmp_path, instruction, kept):
    files = dict.fromkeys(["a.txt", "src/m.py", "src/__pycache__/m.pyc", "logs/1.eval", "big/data"], "")
    write(tmp_path, files | {"Dockerfile": f"FROM x\n{instruction}\n", ".dockerignore": "big\n"})
    context = container_of(str(tmp_path / "Dockerfile"), {}, [tmp_path / "logs"]).build_context
    assert [file.path for file in context] == [".dockerignore", "Dockerfile", *kept]
