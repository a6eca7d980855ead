"""The peak memory of importing a large Inspect log."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure, InvalidMeasurement
from benchmarks.installation import Installation

_STEPS = 20


def _sample(number: int) -> dict[str, Any]:
    """As in Inspect's own logs, each model event repeats the conversation so far."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": f"Summarise report {number} — briefly."}]
    events = []
    for step in range(_STEPS):
        call = {"id": f"call_{step}", "function": "bash", "arguments": {"command": f"cat part-{step}.txt"}}
        reply = {"role": "assistant", "content": "The next part.", "tool_calls": [call]}
        events.append({"event": "model", "input": messages[:], "output": {"choices": [{"message": reply}]}})
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": f"line of {number}\n" * 30}]
    return {"id": number, "epoch": 1, "messages": messages, "events": events, "scores": {"match": {"value": "C"}}}


def inspect_log(size: int) -> Iterator[bytes]:
    """The parts of a JSON log of about this many bytes."""
    yield b'{"version": 2, "eval": {"task": "reports", "model": "scripted"}, "samples": ['
    for number in itertools.count():
        part = json.dumps(_sample(number), ensure_ascii=False).encode()
        is_last = (size := size - len(part)) <= 0
        yield part + (b"]}" if is_last else b",")
        if is_last:
            return


def measure(folder: Path, scale: float = 1.0) -> list[Figure]:
    with (path := folder / "log.json").open("wb") as file:
        file.writelines(inspect_log(round(scale * (116 << 20))))
    cost = Installation(folder).measure("ingest", path, "--json")
    if not (count := json.loads(cost.output)["new"]):
        raise InvalidMeasurement("nothing was imported")
    detail = f"{count:,} samples in {cost.wall:.0f} s"
    return [Figure(f"Peak memory, importing {path.stat().st_size >> 20} MiB", cost.peak_mb, "MB", detail)]
