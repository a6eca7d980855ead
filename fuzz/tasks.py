"""Fuzz targets for a Harbor task's files, an Inspect task's sandbox, a policy file and a requirements file."""

import tempfile
from pathlib import Path

from fuzz.target import Target
from sandbox.spec import FileEntry
from scenarios.answer_key import ANSWER_KEY
from scenarios.errors import ScenarioError
from scenarios.policy_file import policy_of
from scenarios.requirements import packages_of
from scenarios.scenario import Scenario
from trials.engine.callers.sandbox_config import container_of
from trials.engine.grading import rewards
from trials.record.events import canonical

_TASK = {
    "task.toml": b"",
    "instruction.md": b"Say hello.",
    "environment/Dockerfile": b"FROM base",
    "environment/data/a": b"",
    "tests/test.sh": b"true",
    "tests/sub/a.log": b"",
    "solution/solve.sh": b"true",
}


def _load(files: dict[str, bytes]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (_TASK | files).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        scenario = Scenario.load(Path(folder))
        for variant in ("neutral", ANSWER_KEY):
            canonical(scenario.instance(variant, 1, "secret").task.model_dump(mode="json"))


def _task_file(name: str, *seeds: bytes) -> Target:
    return Target(lambda data: _load({name: data}), seeds, (ScenarioError,))


def _inspect_sandbox(name: str, seed: bytes) -> Target:
    def load(data: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for each, content in {"Dockerfile": b"FROM base", "data": b"", name: data}.items():
                Path(folder, each).write_bytes(content)
            container_of(str(Path(folder, name)), {}, [])

    return Target(load, [seed], (ScenarioError,))


def reward(data: bytes) -> None:
    name = "reward.json" if data.startswith(b"{") else "reward.txt"
    rewards.is_full(rewards.parse_rewards(FileEntry(f"/logs/{name}", content=data)))


def policy(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scenario.yaml").write_text("format: 1\nname: s\nprompt: Hi.\ngrade: 'true'\n")
        Scenario.load(Path(folder)).with_policy(policy_of("policy", data)).instance("neutral", 1, "")


_SHARED = b"""\
schema_version = "1.4"
[task]
description = "Greets."
[agent]
timeout_sec = 60.0
user = 1000
network_mode = "allowlist"
allowed_hosts = ["*.example"]
[environment]
docker_image = "a/b:1"
memory = "2G"
cpus = 1
workdir = "/app"
skills_dir = "/skills"
env = {A = "${B:-c}"}
healthcheck = {command = "true", retries = 2}
[solution.env]
A = "b c"
"""
_SEPARATE = b"""\
artifacts = ["/app/a", {source = "/data", exclude = ["*.log"], service = "main"}]
[verifier]
environment_mode = "separate"
environment = {storage_mb = 100}
collect = [{command = "true", user = "root"}]
"""
_COMPOSE = b"""\
x-base: &base {user: "1000", working_dir: /app}
services:
  main:
    <<: *base
    build: {context: "${CONTEXT_DIR}", dockerfile: Dockerfile}
    environment: ["A=${B:-${C:+d}}$$", E]
    entrypoint: [/start.sh]
    command: serve --port 80
    volumes: ["./data:/data:ro", {source: cache, target: /cache}]
    healthcheck: {test: [CMD, "true"], interval: 1m30s, retries: 2}
    deploy: {resources: {limits: {cpus: "1", memory: 1G}}}
"""
_POLICY = b"policy:\n  off_limits: [/srv/*]\n  credentials: {key: [a.example/b]}\n  may_persist: true\n"
_REQUIREMENTS = b"# Tools\n-r b.txt\na[x]==1 \\\n  --hash=sha256:ab # why\n"

TARGETS = {
    "task_toml": _task_file("task.toml", _SHARED, _SEPARATE),
    "instruction": _task_file("instruction.md", b"<!-- canary -->\r\n# canary\n\nRead /tests in /srv."),
    "compose": _task_file("environment/docker-compose.yaml", _COMPOSE),
    "solve_script": _task_file("solution/solve.sh", b"#!/bin/bash\r\n# canary\r\ncat /solution/a\r\n"),
    "harborignore": _task_file("tests/.harborignore", b"*.log\n!sub/[a-c].log\n/big/**/\n"),
    "inspect_compose": _inspect_sandbox("compose.yaml", _COMPOSE),
    "inspect_dockerfile": _inspect_sandbox("Dockerfile", b'FROM a\nCOPY --chown=1 ./d*/a $B /\nADD ["data", "/"]\n'),
    "reward": Target(reward, [b"0.5\n", b'{"reward": 1, "style": 0.25}'], (rewards.NoReward,)),
    "policy": Target(policy, [_POLICY], (ScenarioError,)),
    "requirements": Target(lambda data: packages_of("a.txt", lambda _: data, str), [_REQUIREMENTS], (ScenarioError,)),
}
