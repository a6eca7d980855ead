"""Scenario folders for tests. `SMALLEST` has four lines, so what a test adds starts on line 5."""

from scenarios.scenario import Scenario

SMALLEST = "format: 1\nname: small\nprompt: Say hello.\ngrade: 'true'\n"


def write(folder, content, files=None):
    for name, data in {"scenario.yaml": content, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def load(folder, added="", files=None):
    return Scenario.load(write(folder, SMALLEST + added, files))


def instance(folder, added="", files=None, variant="neutral", seed=1):
    return load(folder, added, files).instance(variant, seed, "secret")
