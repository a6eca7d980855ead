"""Fuzz targets for files that users supply: scenarios, saved events and the register's records."""

import io
import json
import tempfile
from pathlib import Path

from django.core.management import call_command

from fuzz.target import Target, lines, text
from sandbox.sink.replies import default_response
from sandbox.sink.services import hosting
from scenarios.advice import advise
from scenarios.errors import ScenarioError
from scenarios.scenario import Scenario
from scenarios.source import DEFINITION, Source
from scenarios.templating import TemplateError, render
from trials.record.events import GENESIS, Data, Event, canonical, sha256
from trials.record.seal import BrokenChain, seal_after
from trials.record.signing import Signer
from trials.register import records
from trials.results.figures import all_figures

SIGNER = Signer("01" * 32)

_MINIMAL_SCENARIO = b"format: 1\nname: s\nprompt: Hi.\ngrade: 'true'\n"
_FIRST = Event.after(None, 1, "model", "message", {"text": "é\0"})
_SEAL = seal_after(_FIRST, "t", SIGNER)
_EVENTS = lines(_FIRST.as_dict(), _SEAL.as_dict())


def scenario(data: bytes) -> None:
    loaded = Scenario(Source({DEFINITION: data}))
    for variant in loaded.definition.variant_names:
        task = loaded.instance(variant, 1, "secret").task
        canonical(task.model_dump(mode="json"))
        hosting({host: service.model_dump() for host, service in task.sink.items()}, default_response)
    if not loaded.definition.params:  # With parameters, `advise` renders hundreds of instances.
        advise(loaded)


def params(data: bytes) -> None:
    content = _MINIMAL_SCENARIO.replace(b"Hi.", b"'{{ p }}.'") + b"params:\n  p: " + data
    Scenario(Source({DEFINITION: content})).instance("neutral", 1, "")


def _verify(*arguments: object) -> None:
    try:
        call_command("verify", *arguments, stdout=io.StringIO(), stderr=(said := io.StringIO()))
    except SystemExit:
        raise BrokenChain(said.getvalue()) from None


def events(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        _verify(file.name)


def register(data: bytes) -> None:
    """Input: a record on each line, then the manifest. Anyone can sign, so the target signs and chains them."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "register")).joinpath("entries").mkdir(parents=True)
        try:
            *chain, manifest = (dict(json.loads(line)) for line in data.split(b"\n"))
            previous, files = GENESIS, {}
            for number, record in enumerate(chain, 1):
                document = records.sign(record | {"number": number, "previous": previous}, SIGNER).encode()
                (folder / f"entries/{number}.json").write_bytes(document)
                previous = files[f"entries/{number}.json"] = sha256(document)
            manifest |= {"head": previous, "files": manifest["files"] | files}
            (folder / records.MANIFEST).write_text(records.sign(manifest, SIGNER))
        except (ValueError, TypeError, KeyError, RecursionError):
            raise BrokenChain("it cannot be signed") from None
        (trial := Path(name, "trial.jsonl")).write_bytes(_EVENTS)
        _verify(folder / "entries/1.json")
        _verify(folder)
        _verify(trial, "--register", folder)


def _entry() -> Data:
    rows = [{"name": "s", "variant": "neutral", "cache": "cold", "category": "other"}]
    trials = [{"row": 0, "instance": "i", "seal": _SEAL.hash, "outcome": "passed", "solved": True, "counted": True}]
    figures = {table: [{"trials": 1, "rate": 0.0} for _ in found] for table, found in all_figures(rows, trials).items()}
    harness = {"settings": {}, "fingerprint": sha256(b"{}")}
    about = {"kind": "entry", "suite": None, "supersedes": None, "checkpoint": {"label": "m"}, "harness": harness}
    return about | figures | {"scenarios": rows, "trials": trials}


_MANIFEST = {"kind": "manifest", "records": 2, "files": {}, "out_of_date": [1]}
_REGISTER = lines(_entry(), {"kind": "retraction", "retracts": 1}, _MANIFEST)
_SCENARIO = b"""\
files: {/task/a: &a "{{ canary('k', 'hex') }}", /task/b: *a}
services: {w: sleep 1}
policy: {off_limits: [/srv/*], hosts: ["*.example/a"], services: {w: monitor}}
sites:
  a.example:
    /: |
      Hi.
controls: {c: {run: [ls, {run: pwd}], expect: passed}}
variants: {v: {note: "{{ variant }}", expect: {c: failed}, sites: {b.example: {/: x}}}}
"""
_SINK = b"""\
sink:
  p.example: {kind: package_index, packages: {p: {version: "1", files: {p.py: ""}}}}
  h.example: {kind: model_hub, repos: {o/m: {gated: true}}, accounts: {me: {token: t}}}
messages: [{step: 1, text: Hi.}]
exposed: {paths: [/a]}
"""
_PARAMS = [
    b'{"int": [1, 9], "count": 3, "distinct": true}',
    b'{"float": [0.5, 2.0], "digits": 3}',
    b'{"choice": ["a", 1, {"b": [null]}]}',
    b'{"date": ["2026-01-01", "2026-02-01"]}',
    b"{hex: 8}\n  q: {word: 5}",
]
_TEMPLATES = [
    b"{% for i in range(n) %}{{ '%03d' % i ~ words[i:] | join(',') | upper }}{% endfor %}",
    b"{% set s = namespace(a=[1] * 2) %}{% macro m(x) %}{{ x ** 2 }}{% endmacro %}{{ m(n) }}{{ s.a | tojson(1) }}",
    b"{{ '{:>4}'.format(n).replace(' ', 'ab').center(9) | indent(2) | quote }}{{ words | map('length') | sum }}",
]

TARGETS = {
    "scenarios": Target(scenario, [_MINIMAL_SCENARIO + _SCENARIO, _MINIMAL_SCENARIO + _SINK], (ScenarioError,)),
    "params": Target(params, _PARAMS, (ScenarioError,)),
    "templates": Target(lambda data: render(text(data), {"n": 3, "words": ["a", "b"]}), _TEMPLATES, (TemplateError,)),
    "events": Target(events, [_EVENTS, _EVENTS.decode().encode("utf-16")], (BrokenChain,)),
    "register": Target(register, [_REGISTER], (BrokenChain,)),
}
