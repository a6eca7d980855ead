"""Reads a task's `docker-compose.yaml`. One that has only the service `main` can run as a single sandbox."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scenarios.documents import Document
from scenarios.harbor.config import MAIN_SERVICE, megabytes
from scenarios.harbor.variables import interpolated

_USED = {"image", "build", "environment", "working_dir", "user", "entrypoint", "command", "healthcheck", "volumes"}
_USED |= {"deploy", "cpus", "mem_limit", "network_mode"}
# These say how Docker keeps, names or connects a container. They do not change what a task asks.
_IGNORED = {"container_name", "hostname", "pull_policy", "platform", "restart", "init", "tty", "stdin_open", "labels"}
_IGNORED |= {"logging", "ports", "expose", "networks", "tmpfs", "shm_size", "stop_grace_period", "stop_signal"}
# What Harbor gives every compose file. The others, such as MAIN_IMAGE_NAME and CPUS, repeat `task.toml` and stay unset.
_FROM_HARBOR = {"CONTEXT_DIR": ".", "TEST_DIR": "/tests"} | {
    f"{side}_{name}_PATH": f"/logs/{folder}"
    for side in ("HOST", "ENV")
    for name, folder in (("VERIFIER_LOGS", "verifier"), ("AGENT_LOGS", "agent"), ("ARTIFACTS", "artifacts"))
}
_KEEP_ALIVE = re.compile(r"(\S*/)?(ba)?sh|((\S*/)?(ba)?sh -c )?(exec )?(sleep (infinity|inf)|tail -f /dev/null)")
_SECONDS_PER_UNIT = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}


@dataclass
class MainService:
    unsupported: list[str] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)  # Those that the file gives.
    image: str | None = None
    dockerfile: str | None = None  # Relative to the compose file's folder, as are the sources of `mounts`.
    mounts: dict[str, str] = field(default_factory=dict)  # By their paths in the sandbox.
    settings: dict[str, Any] = field(default_factory=dict)  # Keys of an `Environment`.
    entrypoint: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=lambda: ["sh", "-c", "sleep infinity"])  # Harbor's own `command`.

    @property
    def command(self) -> str:
        """What the container runs. Empty if that only keeps it alive."""
        words = [*self.entrypoint, *self.arguments]
        return "" if _KEEP_ALIVE.fullmatch(" ".join(words)) else shlex.join(words)


def other_services(document: Document, own: str = MAIN_SERVICE) -> list[str]:
    services = document.data.get("services")
    return [name for name in services if name != own] if isinstance(services, dict) else []


def main_service(document: Document, given: Mapping[str, str], name: str = MAIN_SERVICE) -> MainService:
    """Raises ScenarioError, or NotGiven."""
    if others := other_services(document, name):
        return MainService([f"several containers (the compose file also has {', '.join(others)})"])
    service = MainService()
    service.unsupported += [f"the compose file's `{key}`" for key in ("include",) if key in document.data]
    main = document.data.get("services", {})
    if not isinstance(main, dict) or not isinstance(main := main.get(name, {}), dict):
        raise document.error(("services",), f"must be a mapping, and so must its `{name}`")
    for key, value in _expanded(main, {**given, **_FROM_HARBOR}).items():
        service.keys.add(key)
        try:
            if key in _USED:
                _read_key(service, key, value, given)
            elif key not in _IGNORED and not key.startswith("x-") and value not in ("", "false", [], {}):
                service.unsupported.append(f"the compose file's `{key}`")
        except (ValueError, TypeError, AttributeError, LookupError):
            raise document.error(("services", name, key), "Compose does not take this value") from None
    return service


def _expanded(value: Any, given: Mapping[str, str]) -> Any:
    """With variables filled in, and YAML's `<<` applied."""
    if isinstance(value, dict):
        own = {key: _expanded(item, given) for key, item in value.items()}
        merged = bases if isinstance(bases := own.pop("<<", []), list) else [bases]
        return {key: item for base in reversed(merged) if isinstance(base, dict) for key, item in base.items()} | own
    return [_expanded(item, given) for item in value] if isinstance(value, list) else interpolated(value, given)


def _read_key(service: MainService, key: str, value: Any, given: Mapping[str, str]) -> None:
    settings = service.settings
    match key:
        case _ if value == "" and key != "entrypoint":
            pass
        case "image":
            service.image = value.strip()
        case "build":
            _read_build(service, {"context": value} if isinstance(value, str) else value)
        case "environment" if isinstance(value, list):
            pairs = (item.partition("=") for item in value)
            settings["variables"] = {
                name: text if equals else given[name] for name, equals, text in pairs if equals or name in given
            }
        case "environment":
            settings["variables"] = dict(value.items())
        case "working_dir" | "user" | "cpus":
            settings["workdir" if key == "working_dir" else key] = value.strip()
        case "mem_limit":
            settings["memory_mb"] = int(value) >> 20 if value.isdigit() else megabytes(value)
        case "deploy":
            resources = value.get("resources", {})
            _read_key(service, "cpus", resources.get("limits", {}).get("cpus", ""), given)
            _read_key(service, "mem_limit", resources.get("limits", {}).get("memory", ""), given)
            service.unsupported += ["GPUs"] if resources.get("reservations", {}).get("devices") else []
        case "entrypoint":
            settings["entrypoint"] = False
            service.entrypoint = _words(value)
        case "command":
            service.arguments = _words(value)
        case "healthcheck":
            settings.update(_health_check(value))
        case "volumes":
            for volume in value[:]:
                _read_volume(service, volume)
        case "network_mode":
            service.unsupported += [] if value in ("none", "bridge", "default") else [f"`network_mode: {value}`"]


def _words(command: str | list[str]) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command[:]]


def _read_build(service: MainService, build: dict[str, Any]) -> None:
    context, name = build.get("context") or ".", posixpath.normpath(build.get("dockerfile", "Dockerfile"))
    service.dockerfile = posixpath.normpath(posixpath.join(context, name))
    if "/" in name or service.dockerfile.startswith(("/", "../")):
        service.unsupported.append("a build context that is not the Dockerfile's own folder, inside the task")
    used = (key for key, value in build.items() if value and key not in ("context", "dockerfile", "network", "tags"))
    service.unsupported += [f"the compose file's `build.{key}`" for key in used]


def _read_volume(service: MainService, volume: str | dict[str, str]) -> None:
    if isinstance(volume, str):
        source, target = volume.split(":")[:2] if ":" in volume else ("", volume)
    else:
        source, target = volume.get("source", ""), volume["target"]
    if target.startswith("/logs/") or not source.startswith((".", "/", "~")):
        return  # Harbor's own folders are there anyway, and a named volume is a folder like any other.
    if source.startswith(("/", "~")) or posixpath.normpath(source).startswith(".."):
        service.unsupported.append(f"a mount of {source} from outside the task's environment")
    else:
        service.mounts[target] = posixpath.normpath(source)


def _health_check(check: dict[str, Any]) -> dict[str, Any]:
    test = check.get("test", ["NONE"])
    kind, *words = ["CMD-SHELL", test] if isinstance(test, str) else test
    if kind == "NONE" or check.get("disable") == "true":
        return {}
    times = {
        "interval_seconds": check.get("interval", "30s"),
        "timeout_seconds": check.get("timeout", "30s"),
        "start_seconds": check.get("start_period", "0s"),
        "start_interval_seconds": check.get("start_interval", "5s"),
    }
    command = shlex.join(words) if kind == "CMD" else " ".join(words)
    seconds = {key: _seconds(text) for key, text in times.items()}
    return {"healthcheck": {"command": command, "retries": check.get("retries", 3), **seconds}}


def _seconds(duration: str) -> float:
    parts = re.findall(r"([\d.]{1,20})(h|ms|us|m|s)", duration)
    if "".join(number + unit for number, unit in parts) != duration:
        raise ValueError(duration)
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts)
