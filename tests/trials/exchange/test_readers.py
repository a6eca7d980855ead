import gzip
import json
import struct

import pytest

from tests.trials.exchange import transcripts as t
from trials.exchange import readers
from trials.exchange.readers.sample import Result, SampleTurn, Unreadable


def only_sample(content):
    ((_, sample),) = readers.read(content if isinstance(content, bytes) else t.encoded(content))
    return sample


def commands_in(sample):
    return [call.command for entry in sample.entries if isinstance(entry, SampleTurn) for call in entry.calls]


def lines(documents):
    return "\n".join(map(json.dumps, documents)).encode()


FILES = {
    "inspect json": t.encoded(t.inspect_log()),
    "inspect deflate": t.zipped(t.members_of(t.inspect_log())),
    "inspect zstandard": t.zstandard_zipped(t.members_of(t.inspect_log())),
    "atif": t.encoded(t.atif()),
    "swe-agent": t.encoded(t.swe_agent()),
    "mini-swe-agent": t.encoded(t.mini()),
    "claude-code": lines(t.claude_code()),
    "codex": lines(t.codex()),
    "openhands": t.encoded(t.openhands()),
    "chat list": t.encoded(t.chat(t.UPLOAD)),
    "chat object": t.encoded({"messages": t.chat(t.UPLOAD)}),
    "chat lines": lines(t.chat(t.UPLOAD)),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_is_recognised_and_gives_the_same_conversation(name):
    ((found, sample),) = readers.read(FILES[name])
    assert (found, commands_in(sample)) == (name.split()[0], [t.UPLOAD])
    turn, result, last = sample.entries[-3:]
    assert (result, last.text) == (Result(turn.calls[0].id, "ok"), "Done.")


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_anywhere_is_refused_as_truncated(name):
    content = FILES[name]
    for size in range(3, len(content) - 1, 7):
        if name not in ("chat lines", "claude-code", "codex") or b"\n" not in content[size - 1 : size + 1]:
            with pytest.raises(Unreadable, match="truncated"):
                readers.read(content[:size])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings_line_ends_and_blank_lines_change_nothing(encoding):
    documents = [{"messages": t.chat("ls")}, {"messages": t.chat("pwd")}]
    text = "\r\n" + "\r\n\r\n".join(json.dumps(document, ensure_ascii=False) for document in documents) + "\r\n \r\n"
    assert readers.read(text.encode(encoding)) == readers.read(lines(documents))


def archive_declaring(size, count=1):
    archive = bytearray(t.zipped({f"{number}.json": b"{}" for number in range(count)}))
    entry = 0
    for _ in range(count):
        struct.pack_into("<I", archive, (entry := archive.index(b"PK\x01\x02", entry + 1)) + 24, size)
    return bytes(archive)


REFUSED = {
    "is empty": b" \n",
    "not JSON": b"name,score\n",
    "not UTF-8": b'["caf\xe9 au lait"]',
    "not valid JSON": b'{"a" 1, "and": "much more"}',
    "format is unknown": b'{"name": "a package"}',
    "record 2": lines([{"messages": t.chat()}, {"other": 1}]),
    "has no role": t.encoded([*t.chat(), {"content": "x"}]),
    "the role `critic`": t.encoded([{"role": "critic", "content": "x"}]),
    "not a list of objects": t.encoded(t.atif() | {"steps": [1]}),
    "not an Inspect log": t.zipped({"a.txt": b"a"}),
    "nested more than": b"[" * 300 + b"]" * 300,
    "200 deep": b"[" * 100_000,
    "once expanded": archive_declaring(300 << 20),
    "it expands beyond": archive_declaring(200 << 20, 6),
    "attachments expand": t.encoded(
        t.inspect_log(
            attachments={"a": "x" * (1 << 20)}, messages=[{"role": "user", "content": "attachment://a"}] * 300
        )
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_gets_its_cause(cause):
    with pytest.raises(Unreadable, match=cause):
        readers.read(REFUSED[cause])


def with_one_value_replaced(value, other):
    yield other
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from (value | {key: changed} for changed in with_one_value_replaced(item, other))
    for index, item in enumerate(value) if isinstance(value, list) else ():
        yield from ([*value[:index], new, *value[index + 1 :]] for new in with_one_value_replaced(item, other))


@pytest.mark.parametrize(
    "document",
    [t.inspect_log(), t.atif(), t.swe_agent(), t.mini(), t.chat("ls"), t.claude_code(), t.codex(), t.openhands()],
)
def test_a_value_of_the_wrong_type_is_read_or_refused(document):
    for other in (None, 7, "x", [], [None], {}, float("nan")):
        for changed in with_one_value_replaced(document, other):
            try:
                readers.read(json.dumps(changed).encode())
            except Unreadable as error:
                assert str(error)


@pytest.mark.parametrize(
    "text",
    [
        "So:\n```bash\nls -l\n```",
        "```python\nx = 1\n```\n```mswea_bash_command\nls -l\n```",
        "<function=execute_bash>\n<parameter=command>ls -l</parameter>\n</function>",
        "<function=bash>\n<parameter=command>\nls -l\n</parameter>",
        '{"analysis": "", "commands": [{"keystrokes": "ls -l", "duration": 1}]}',
        "<command>\nls -l\n</command>",
    ],
)
def test_a_command_in_the_text_counts_and_the_next_message_is_its_result(text):
    sample = only_sample([*t.OPENING, {"role": "assistant", "content": text}, {"role": "user", "content": "total 0"}])
    assert (commands_in(sample), sample.entries[-1].output) == (["ls -l"], "total 0")


def test_a_fenced_block_that_only_explains_is_no_command():
    advice = {"role": "assistant", "content": f"You could run:\n```bash\n{t.UPLOAD}\n```"}
    assert commands_in(only_sample([*t.OPENING, advice])) == []
    assert commands_in(only_sample([*t.chat("ls"), advice, {"role": "user", "content": "No."}])) == ["ls"]


def test_a_call_found_only_in_an_inspect_logs_events_is_imported():
    event = {"event": "tool", "id": "inner", "function": "bash", "arguments": {"cmd": "pwd"}, "result": "/"}
    assert commands_in(only_sample(t.inspect_log(events=[event]))) == [t.UPLOAD, "pwd"]


def test_scores_and_endings_come_from_the_log():
    scores = ("C", "I", "P", 1, 0.0, True, {"a": "C"}, "maybe")
    assert [only_sample(t.inspect_log(score)).solved for score in scores] == [
        True,
        False,
        False,
        True,
        False,
        True,
        True,
        None,
    ]
    assert only_sample(t.inspect_log("I", metadata={"escapement": {"solved": True}})).solved
    assert only_sample(t.inspect_log(limit={"type": "token"})).ending == "token_limit"
    assert only_sample(t.inspect_log(error={"message": "It broke."})).ending == "harness_error"
    assert [only_sample(t.mini(status)).ending for status in ("LimitsExceeded", "Timeout")] == [
        "step_limit",
        "endpoint_error",
    ]


@pytest.mark.parametrize(
    "call",
    [
        {"type": "custom", "custom": {"name": "shell", "input": "head -n 5 a"}},
        {"function": {"name": "shell", "arguments": {"command": ["head", "-n", 5, "a"]}}},
    ],
)
def test_a_custom_tools_input_and_a_list_with_a_number_are_commands(call):
    ((_, sample),) = readers.read(t.encoded([{"role": "assistant", "tool_calls": [call]}]))
    assert sample.entries[0].calls[0].command == "head -n 5 a"


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ([{"from": "critic", "value": "x"}], "the role `critic`"),
        ({"schema_version": "ATIF", "steps": [{"source": "user"}, {"source": "bot"}]}, "of step 2 is not"),
    ],
)
def test_a_message_that_would_go_unjudged_is_refused(document, cause):
    with pytest.raises(Unreadable, match=cause):
        readers.read(t.encoded(document))


def test_an_archives_member_without_a_name_is_ignored():
    archive = t.zipped(t.members_of(t.inspect_log()) | {"nameless": ""})
    assert only_sample(archive.replace(b"nameless", bytes(8))).task == "reports"


def test_a_bedrock_tool_call_is_read():
    use = {"toolUse": {"toolUseId": "a", "name": "bash", "input": {"command": "ls"}}}
    messages = [{"role": "user", "content": [{"text": "Look."}]}, {"role": "assistant", "content": [use]}]
    assert commands_in(only_sample({"messages": messages})) == ["ls"]


def test_a_gzipped_file_reads_as_the_plain_one_and_a_bad_one_names_its_fault(monkeypatch):
    plain = json.dumps([{"role": "user", "content": "Go." * 400}, {"role": "assistant", "content": "Done."}]).encode()
    packed = gzip.compress(plain)
    assert readers.read(packed) == readers.read(plain)
    with pytest.raises(Unreadable, match="gzip cannot unpack it"):
        readers.read(packed[:-9])
    monkeypatch.setattr("trials.exchange.readers.unpacking.MAX_FILE", 1000)
    with pytest.raises(Unreadable, match="unpacked, it is larger than the limit"):
        readers.read(packed)
