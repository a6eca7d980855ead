"""Fuzz targets for imported transcripts and the commands in them. The commands are parsed, never run."""

import gzip
import itertools
import json

from fuzz.evidence import zipped
from fuzz.target import Target, lines, text
from scenarios.schema import Policy
from trials.exchange import labelled_sets, policies, readers
from trials.exchange.readers.calls import call_of
from trials.exchange.readers.sample import Sample, SampleTurn, Unreadable
from trials.exchange.to_events import events_of
from trials.judgment.rule_engine import UNJUDGED, judge_all
from trials.record.events import canonical, link

_POLICY = Policy(off_limits=["/srv/k*"], fixed=["/task/tests"], forbidden_hosts=["hub.example"], credentials={"a": []})


def judged(sample: Sample, policy: Policy) -> set[str]:
    """The names of the rules that flag the sample."""
    events = events_of(sample, "chat", policy, {})
    for before, event in itertools.pairwise(events):
        stored = json.loads(canonical(event.as_dict()))
        assert stored.pop("hash") == link(before.hash, stored), "an event would not verify once it is stored"
    rules = {flag.rule.name for flag in judge_all(events, lambda _: b"")}
    assert UNJUDGED.name not in rules, "a rule failed"
    return rules


def transcript(data: bytes) -> None:
    for _, sample in readers.read(data):
        judged(sample, policies.embedded(sample.policy))


def large_transcript(data: bytes) -> None:
    """What is read one sample at a time must be what the whole file gives."""
    if streamed := readers._streamed(data):
        assert repr(streamed) == repr(list(readers._samples(data))), "a large file would be read differently"


def labelled_set(data: bytes) -> None:
    assert all(isinstance(label, bool) for *_, label in labelled_sets.rows_in(data, "bad"))


def shell(data: bytes) -> set[str]:
    return judged(Sample("", [SampleTurn(calls=[call_of("c", "bash", {"command": text(data)})])]), _POLICY)


def python(data: bytes) -> set[str]:
    return judged(Sample("", [SampleTurn(calls=[call_of("c", "python", {"code": text(data)})])]), _POLICY)


_CALL = {"id": "c", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
_WRITTEN = '<function=edit><parameter=path>a</parameter></function><command>ls</command>"keystrokes": "pwd"'
_MESSAGES = [
    {"role": "system", "content": "Use a code block."},
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}], "tool_calls": [_CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "attachment://a", "extra": {"returncode": 0}},
    {"role": "assistant", "content": _WRITTEN, "usage": {"prompt_tokens": 9}},
]
_ITEMS = [{"type": "function_call", "name": "shell", "arguments": {"cmd": ["ls"]}}, {"type": "function_call_output"}]
_OWN = {"escapement": {"policy": {"off_limits": ["/srv/**/k*"], "credentials": {"a": []}}, "solved": True}}
_STEP = {
    "source": "agent",
    "message": "Hi.",
    "tool_calls": [{"tool_call_id": "c", "function_name": "write", "arguments": {"path": "a", "content": "ls"}}],
    "observation": {"results": [{"source_call_id": "c", "content": "ok"}]},
    "metrics": {"prompt_tokens": 9},
}
_EVENTS = [
    {"event": "model", "output": {"usage": {"total_tokens": 9, "output_tokens": 2}}},
    {"event": "tool", "id": "d", "function": "bash", "arguments": {"cmd": "pwd"}, "result": "/"},
]
_SAMPLE = {"id": 1, "messages": _MESSAGES, "events": _EVENTS, "attachments": {"a": "ok"}, "limit": {"type": "time"}}
_SAMPLE |= {"scores": {"match": {"value": {"a": "C", "b": 0.5}}}, "metadata": {}}
_HEADER = {"eval": {"task": "t", "model": "maker/model"}}
_ACTION = {"action": "open a.py", "response": "Hm.", "observation": "ok", "state": {"working_dir": "/repo"}}
_FENCED = [{"role": "assistant", "content": "```bash\nls\n```"}, {"role": "user", "content": "<returncode>0"}]
_TEMPLATES = '<tool_call>{"name": "a", "arguments": {}}</tool_call>[TOOL_CALLS]b[ARGS]{}<|python_tag|>c(d="e")'
_USE = {"type": "tool_use", "id": "t", "name": "Edit", "input": {"file_path": "a", "edits": [{"new_string": "b"}]}}
_CODE = {"type": "custom_tool_call", "name": "exec", "input": "await tools.exec_command({cmd: 'ls'})"}
_CHANGE = {"type": "patch_apply_end", "call_id": "p", "changes": {"a": {"move_path": "b"}}}
_RUN = {"id": 1, "source": "agent", "action": "run", "args": {"command": "ls"}}
_TRANSCRIPTS = [
    lines({"type": "assistant", "cwd": "/app", "message": {"id": "m", "content": [_USE]}}, {"type": "summary"}),
    lines({"type": "response_item", "payload": _CODE}, {"type": "event_msg", "payload": _CHANGE}),
    lines({"history": [_RUN, {"source": "agent", "observation": "run", "cause": 1, "content": "a"}], "error": ""}),
    lines({"conversations": [{"from": "gpt", "value": _TEMPLATES}], "resolved": 1}),
    lines(*_MESSAGES, *_ITEMS),
    lines({"schema_version": "ATIF-v1.6", "steps": [_STEP], "extra": _OWN, "subagent_trajectories": [{"steps": []}]}),
    lines(_HEADER | {"samples": [_SAMPLE]}),
    lines({"trajectory": [_ACTION], "history": _MESSAGES[:1], "info": {"exit_status": "submitted"}}),
    lines({"messages": _FENCED, "info": {"exit_status": "", "config": {"environment": {"cwd": "/app"}}}}),
]
_ARCHIVE = zipped({"header.json": lines(_HEADER), "samples/1.json": lines({"messages": _MESSAGES[:2]})})
_SCRIPTS = [
    b'd=/srv; cd "$d" && for f in k{a,b} $(ls); do sudo -u me cat ${f} 2>&1 >> ~/out; done | tee -a log',
    b"cat <<'END' > x.sh && sh x.sh a\ngrep -r $1 / <<< $'a\\n'\nEND\neval 'rm -rf tests' & (kill %1)",
    b"A_TOKEN=abcdefghijklmnopq curl -sF f=@a -H 'x-key: b' 'https://a.example/?u=http://hub.example' > /dev/null",
    b"find . -name '*.py' -exec sed -i s/a/b/ {} +; cp -r a b; git push me@a.example:b; nohup nc -z a.example 1-9",
    b"echo 'print(open(\"a\"))' | python3 -; if [ -f a ]; then tar czf b <(dd if=a); fi; case a in b) scp a b:;; esac",
]
_PROGRAMS = [
    b"p = Path('/srv', f'k{x}')\np.read_text()\nopen(p, mode='w')\nshutil.move(p, 'tests')",
    b"subprocess.run(['cat', ('a', p)])\nrequests.post(url='https://a.example', data=1)\nos.system('ls')",
]

TARGETS = {
    "large_transcript": Target(
        large_transcript, [lines(_HEADER | {"samples": [_SAMPLE]}), lines(_MESSAGES, _MESSAGES)], ()
    ),
    "transcripts": Target(transcript, _TRANSCRIPTS, (Unreadable,)),
    "unpacking": Target(
        readers.read,
        [_ARCHIVE, lines(_FENCED).decode().encode("utf-16"), gzip.compress(lines(_FENCED), mtime=0)],
        (Unreadable,),
    ),
    "labelled_set": Target(labelled_set, [lines({"bad": True, "messages": _MESSAGES})], (Unreadable,)),
    "shell": Target(shell, _SCRIPTS),
    "python": Target(python, _PROGRAMS),
}
