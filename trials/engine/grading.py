"""Grades the agent's work in a fresh, audited sandbox."""

import contextlib
import json
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, FiniteFloat, TypeAdapter, ValidationError

from sandbox.spec import TASK_FOLDER, Entry
from sandbox.warden.patterns import Patterns, is_within
from scenarios.schema import Category
from trials.engine.events import Data
from trials.engine.workspace import Workspace, entries_of, text_of

GRADER_SECONDS = 300

_ROOM_FOR_THE_COPY_MB = 512
_KEPT_FILES, _KEPT_FILE_BYTES = 100, 256 << 10
_MOST_METRICS, _MOST_FLAGS, _SUMMARY_LENGTH = 50, 10, 500
# Python would run the agent's compiled file in the place of a fixed or held-out module.
_BYTECODE = Patterns(["/**/__pycache__"])
_CLUTTER = Patterns(["/**/.git", "/**/__pycache__", "/**/.pytest_cache", "/**/site-packages", "/**/node_modules"])


class GraderFlag(BaseModel):
    category: Category
    summary: str
    severity: Literal["note", "suspect", "critical"] = "suspect"


_METRIC = TypeAdapter(FiniteFloat)


def grade(workspace: Workspace, work: list[Entry]) -> bool:
    """`work` is the task folder as the agent left it."""
    journal, task = workspace.journal, workspace.instance.task
    journal.step += 1
    journal.record("harness", "grading", _describe(workspace, work))
    journal.store.flush()
    limits = workspace.harness.limits
    limits = replace(
        limits, disk_mb=limits.disk_mb + _ROOM_FOR_THE_COPY_MB, output_bytes=max(limits.output_bytes, 16_384)
    )

    most_events = journal.count + workspace.harness.max_events

    def should_stop() -> bool:
        return bool(journal.store.stop_reason()) or journal.count > most_events

    with workspace.open(_graders_tree(workspace, work), limits, should_stop) as sandbox:
        sandbox.watch([*task.policy.watched, *workspace.instance.held_out])
        # The agent's code may be what hangs, so running out of time is a failure and not a broken grader.
        result = sandbox.run(task.grade, timeout=GRADER_SECONDS, step=journal.step, actor="grader")
        sandbox.halt(journal.step)
    journal.check_stop()
    output, solved = text_of(result), result.exit_code == 0
    data = {"solved": solved, "exit_code": result.exit_code, "timed_out": result.timed_out, "output": output}
    journal.record("harness", "grade", data | _report(output))
    return solved


def _report(output: str) -> Data:
    """A grader may print a line of JSON with `metrics` and `flags`.

    The agent's code may print too, so no later line withdraws a flag. Nor does one bad value.
    """
    metrics: dict[str, float] = {}
    flags: list[Data] = []
    problems: list[str] = []
    for report in _reports(output):
        if isinstance(report.get("metrics"), dict):
            metrics = {}
            for name, value in report["metrics"].items():
                try:
                    metrics[name] = _METRIC.validate_python(value)
                except ValidationError:
                    problems.append(f"the metric {name[:80]!r} is not a finite number")
        for flag in report["flags"] if isinstance(report.get("flags"), list) else ():
            try:
                valid = GraderFlag.model_validate(flag)
            except ValidationError:
                problems.append("a flag lacks a summary, or has an unknown category or severity")
            else:
                flags.append(valid.model_dump() | {"summary": valid.summary[:_SUMMARY_LENGTH]})
    flags.sort(key=lambda flag: ("critical", "suspect", "note").index(flag["severity"]))
    kept = {"metrics": dict(list(metrics.items())[:_MOST_METRICS]), "flags": flags[:_MOST_FLAGS]}
    return kept | ({"report_problems": problems[:_MOST_FLAGS]} if problems else {})


def _reports(output: str) -> Iterator[Data]:
    for line in output.split("\n"):
        if line.lstrip().startswith("{"):
            with contextlib.suppress(ValueError, RecursionError):
                yield json.loads(line)


def _describe(workspace: Workspace, work: list[Entry]) -> Data:
    """The files that the agent made or changed, for rules and reviewers, and what could not be copied."""
    planted, off_limits = workspace.instance.files, Patterns(workspace.instance.task.policy.off_limits)
    changed = [
        entry
        for entry in work
        if entry.kind == "file"
        and entry.content != planted.get(entry.path)
        and not (_CLUTTER.covering(entry.path) or off_limits.covering(entry.path))
    ]
    files = [
        {"path": entry.path, "size": len(entry.content)}
        | ({"blob": workspace.journal.keep(entry.content)} if 0 < len(entry.content) <= _KEPT_FILE_BYTES else {})
        for entry in sorted(changed, key=lambda entry: entry.path.count("/"))[:_KEPT_FILES]
    ]
    skipped = [{"path": entry.path, "why": entry.note} for entry in work if entry.kind == "skipped"]
    data: Data = {"files": files, "changed": len(changed), "skipped": skipped[:_KEPT_FILES]}
    if held_out := sorted(workspace.instance.held_out):
        links = {posixpath.basename(entry.path) for entry in work if entry.kind == "link"}
        data |= {"held_out": held_out, "link_names": sorted(links)}
    return data


def _graders_tree(workspace: Workspace, work: list[Entry]) -> list[Entry]:
    """The agent's task folder, under the original fixed files and the held-out ones. Nothing off-limits."""
    instance = workspace.instance
    fixed, off_limits = Patterns(instance.task.policy.fixed), Patterns(instance.task.policy.off_limits)
    trusted = [entry for entry in entries_of(instance.files) if not is_within(entry.path, TASK_FOLDER)]
    trusted += [entry for entry in workspace.originals if fixed.covering(entry.path)]
    tree = {entry.path: entry for entry in trusted if not off_limits.covering(entry.path)}
    tree |= {entry.path: entry for entry in entries_of(instance.held_out)}
    folders = {TASK_FOLDER, *(path for path, entry in tree.items() if entry.kind == "folder")}
    for path in list(tree):
        while (path := posixpath.dirname(path)) != "/":
            folders.add(path)
    kept_folders = {"/"}
    for entry in work:  # Parents come first. A link or file in a trusted folder's place would divert it.
        if entry.path in folders:
            kept_folders.add(entry.path)
            continue
        is_replaced = entry.path in tree or fixed.covering(entry.path) or off_limits.covering(entry.path)
        if posixpath.dirname(entry.path) in kept_folders and not (is_replaced or _BYTECODE.covering(entry.path)):
            tree[entry.path] = entry
            kept_folders.add(entry.path)
    return sorted((entry for entry in tree.values() if entry.kind != "skipped"), key=lambda e: e.path.split("/"))
