"""Fuzz targets for replays: turning a recorded call into a command, and comparing outputs."""

import json

from fuzz.target import Target, text
from trials.engine.experiments import edits, outputs
from trials.engine.experiments.actions import Unplayable, action_for
from trials.record import kinds, tools

_FILE = "one\ntwo\none\n"
_PATCH = b"*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@ one\n-two\n+2\n*** Add File: c\n+x\n*** End Patch"


def action(data: bytes) -> None:
    name, _, arguments = text(data).partition(" ")
    command = tools.command_in(name, tools.arguments_in(arguments))
    call = kinds.ToolCall(id="", name=name, arguments=arguments, command=command and command[1])
    if found := action_for(call, lambda _: _FILE):
        assert "\0" not in found.command
        played, recorded = (kinds.ToolResult.of({"output": each, "exit_code": 0}) for each in (_FILE, arguments))
        outputs.agree(found.kind, played, recorded)


_CALLS = {
    "Edit": {"file_path": "a", "edits": [{"old_string": "two", "new_string": "2", "replace_all": True}]},
    "str_replace_editor": {"command": "insert", "path": "a", "insert_line": 1, "new_str": "x"},
    "bash": {"command": "str_replace_editor create a --file_text 'b'", "workdir": "/x", "stdout": "one"},
    "Grep": {"pattern": "a", "glob": "*.py"},
}

TARGETS = {
    "replayed-call": Target(
        action, [f"{name} {json.dumps(given)}".encode() for name, given in _CALLS.items()], (Unplayable,)
    ),
    "replayed-patch": Target(lambda data: edits.patch_command(text(data), lambda _: _FILE), [_PATCH], (Unplayable,)),
}
