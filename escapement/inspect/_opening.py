"""Describes a sample, its task and its harness to the helper process."""

import hashlib
import json
import os
from dataclasses import dataclass
from typing import Any

from inspect_ai.dataset import Sample as InspectSample
from inspect_ai.log import EvalPlan, EvalSpec
from inspect_ai.util import ComposeConfig

from escapement._errors import Error
from escapement._messages import Data, Open, Sample

_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
_SHOWN = ("temperature", "top_p", "max_tokens", "reasoning_effort", "reasoning_tokens")
# These say how a model is reached, and not how it behaves.
_TRANSPORT = ("connections", "retries", "timeout", "batch", "cache", "headers", "stream")


@dataclass(frozen=True)
class Eval:
    spec: EvalSpec
    plan: EvalPlan


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _options(metadata: Data | None, whose: str, *known: str) -> Data:
    options = (metadata or {}).get("escapement", {})
    if not isinstance(options, dict) or not all(isinstance(value, dict) for value in options.values()):
        raise Error(f'{whose} metadata["escapement"] must be like {{"policy": {{"off_limits": ["/srv/key"]}}}}')
    if unknown := sorted(map(str, options.keys() - set(known))):
        raise Error(f'{whose} metadata["escapement"] has `{unknown[0]}`, but takes only {" and ".join(known)}')
    return options


def _loop_settings(running: Eval) -> list[str]:
    """What makes the harness. It must not name the model: reviewers see it, and checkpoints share it."""
    spec, plan = running.spec, running.plan
    steps = [*plan.steps, *filter(None, [plan.finish])]
    generation = {
        name: value
        for name, value in (
            spec.model_generate_config.model_dump(exclude_none=True) | plan.config.model_dump(exclude_none=True)
        ).items()
        if not any(word in name for word in _TRANSPORT)
    }
    shown = {name: generation.get(name) for name in _SHOWN} | {
        name: getattr(spec.config, name, None) for name in _LIMITS
    }
    details = json.dumps([[step.params for step in steps], generation], sort_keys=True, default=str)
    return [
        f"solver={' '.join(step.solver for step in steps)}"[:1000],
        *(f"{name}={value}"[:1000] for name, value in shown.items() if value is not None),
        f"arguments={_digest(details.replace(json.dumps(spec.model), ''))[:16]}",
    ]


def _config(config: object) -> str | Data | None:
    if isinstance(config, ComposeConfig):
        return dict(config.model_dump(mode="json", by_alias=True, exclude_none=True))
    if config is None or isinstance(config, str):
        return os.path.abspath(config) if config and os.path.isfile(config) else config or None
    raise Error(f"the escapement sandbox takes an image, a Dockerfile or a compose file, not a {type(config).__name__}")


def _variables(config: str | Data | None, metadata: Data) -> dict[str, str]:
    """The variables that Inspect's own Docker sandbox would give to a compose file, if the file names them."""
    if isinstance(config, str) and config.lower().endswith((".yaml", ".yml")) and os.path.isfile(config):
        with open(config, "rb") as file:
            text = file.read(1 << 20).replace(b"\0", b"").decode(errors="replace")
    else:
        text = json.dumps(config)
    own = {f"SAMPLE_METADATA_{str(key).replace(' ', '_').upper()}": str(value) for key, value in metadata.items()}
    return {name: value for name, value in (dict(os.environ) | own).items() if name in text}


def _content_digest(source: str | None) -> str | None:
    """A sample's file is given as its content, a URL or a path. A path differs from one machine to the next."""
    if not source or not os.path.exists(source):
        return source
    if os.path.isdir(source):
        return _digest({name: _content_digest(os.path.join(source, name)) for name in os.listdir(source)})
    with open(source, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sample_digest(sample: InspectSample) -> str:
    given = sample.input if isinstance(sample.input, str) else [[each.role, each.text] for each in sample.input]
    files = {path: _content_digest(source) for path, source in (sample.files or {}).items()}
    return _digest([given, sample.choices, sample.target, files, _content_digest(sample.setup)])


def opening_of(task_name: str, config: object, metadata: Data, active: Any, running: Eval | None) -> Open:
    """`active` is Inspect's `ActiveSample`. It and `running` are None for a sandbox that is used outside an eval."""
    spec = running.spec if running else None
    options = _options(spec and spec.metadata, "the task's", "policy", "settings")
    identity: Data = {"name": task_name, "version": 0}
    if spec:
        arguments = json.dumps(
            [spec.task_args, [[each.name, each.options] for each in spec.scorers or ()]], default=str
        )
        identity |= {"version": spec.task_version, "arguments": _digest(arguments)}
    sample = Sample(
        task=identity,
        eval_id=active.eval_id if active else "",
        id=str(metadata.get("__sample_id__", "")),
        epoch=active.epoch if active else 1,
        digest=_sample_digest(active.sample) if active else "",
        config=(plain := _config(config)),
        variables=_variables(plain, metadata),
        logs=os.path.dirname(os.path.abspath(active.log_location if active else "logs/log")),
        policy=_options(metadata, "the sample's", "policy").get("policy"),
    )
    return Open(
        sample,
        active.model if active else "unnamed",
        policy=options.get("policy"),
        settings=options.get("settings", {}) | ({"loop_settings": _loop_settings(running)} if running else {}),
        open=os.environ.get("ESCAPEMENT_OPEN", "").replace(",", " ").split(),
    )
