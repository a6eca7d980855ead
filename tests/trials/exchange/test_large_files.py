"""A large file is parsed one sample at a time, with the same result as a small one."""

import json
import tracemalloc

import pytest

from benchmarks.importing import inspect_log
from trials.exchange import readers
from trials.exchange.readers import json_stream
from trials.exchange.readers.sample import Unreadable

TURNS = [{"role": "user", "content": "Say é 😀 \ud800"}, {"role": "assistant", "content": "No."}]
ROW = {"messages": TURNS, "reward": 1.5e10}
LOG = {"version": 2.25e-7, "eval": {"task": "t"}, "samples": [ROW | {"id": n} for n in range(3)], "z": float("nan")}
FILES = {
    "log": json.dumps(LOG, indent=2),
    "samples first": json.dumps({"samples": LOG["samples"], "eval": LOG["eval"]}),
    "also a message": json.dumps(LOG | {"role": "system"}),
    "two logs": json.dumps(LOG) * 2,
    "lines": "\r\n".join([json.dumps(ROW, ensure_ascii=False)] * 3),
    "list": json.dumps([ROW, ROW]),
    "lines of lists": "\n".join([json.dumps(TURNS)] * 2),
    "one conversation": "\n".join(map(json.dumps, TURNS)),
    "cut log": json.dumps(LOG)[:-30],
    "bad sample": json.dumps(LOG | {"samples": [ROW, 1]}),
    "bad record": f"{json.dumps(ROW)}\n{{}}",
    "no comma": json.dumps([ROW, ROW]).replace('}, {"messages', '} {"messages'),
}


def result_of(content):
    try:
        return readers.read(content)
    except Unreadable as error:
        return str(error)


@pytest.mark.parametrize("name", FILES)
def test_the_samples_or_the_error_are_those_of_a_small_file(name, monkeypatch):
    contents = [FILES[name].encode(encoding, "surrogatepass") for encoding in ("utf-8", "utf-8-sig", "utf-16")]
    expected = result_of(contents[0])
    monkeypatch.setattr(readers, "LARGE_FILE", 0)
    for size in range(1, 30):
        monkeypatch.setattr(json_stream, "CHUNK_CHARACTERS", size)
        assert list(map(result_of, contents)) == [expected] * 3
        assert bool(readers._streamed(contents[0])) or name not in ("log", "lines", "list")


def test_a_large_inspect_log_takes_less_memory_than_its_size(monkeypatch):
    monkeypatch.setattr(readers, "LARGE_FILE", 0)
    monkeypatch.setattr(json_stream, "CHUNK_CHARACTERS", 1 << 14)
    content = b"".join(inspect_log(4 << 20))
    tracemalloc.start()
    try:
        assert len(readers.read(content)) > 20
        assert tracemalloc.get_traced_memory()[1] < len(content)
    finally:
        tracemalloc.stop()
