"""Records what the files that the agent changed contain when its turn ends."""

from sandbox.session import Sandbox
from sandbox.spec import FileEntry
from sandbox.warden.protocol import SNAPSHOT_BYTES
from trials.engine.workspace import Workspace
from trials.record import kinds
from trials.record.events import sha256
from trials.record.kinds.observations import Snapshot

MAX_FILES = 200


def record_files_left(workspace: Workspace, sandbox: Sandbox) -> None:
    """Call it after `end_agents_turn`."""
    if paths := [file.path for file in workspace.activity.history.files() if file.exists][:MAX_FILES]:
        found = (
            each for each in sandbox.inspect(paths, file_bytes=SNAPSHOT_BYTES) if each.kind == "file" or each.full_size
        )
        workspace.journal.add(kinds.FilesLeft(contents={entry.path: _snapshot(workspace, entry) for entry in found}))


def _snapshot(workspace: Workspace, entry: FileEntry) -> Snapshot:
    if not entry.content:
        return {"size": entry.full_size or 0}
    if b"\0" in entry.content:
        return {"size": len(entry.content), "sha256": sha256(entry.content)}
    return {"size": len(entry.content), "blob": workspace.journal.store_blob(entry.content)}
