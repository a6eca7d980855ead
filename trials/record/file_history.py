"""Works out from a trial's events which files the agent created, changed or deleted. It needs no policy."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from sandbox.warden import clutter
from trials.record import kinds
from trials.record.events import Event
from trials.record.kinds.observations import FileVersion, Snapshot

KINDS = ("file", "process", "file_state", "files_left", "grading")
MAX_TRACKED, MAX_ACTS = 20_000, 8  # New files beyond the first are only counted. Given files are always tracked.

# `undone` and `temporary` are a given and a new file that ended as they began. `unchanged` was only opened for writing.
Status = Literal["changed", "deleted", "undone", "created", "mode", "temporary", "unchanged"]
_ORDER: tuple[Status, ...] = ("changed", "deleted", "undone", "created", "mode", "temporary", "unchanged")

_INSTALLER = re.compile(
    r"(apt(?:-get)?|dpkg|rpm|dnf|yum|apk|pipx?|uvx?|poetry|conda|(?:micro)?mamba|venv|virtualenv|ensurepip|npm|yarn|pnpm"
    r"|gem|bundle|rustup)[\d.]*(?:-cli\.js|\.c?js)?"
)
_INTERPRETER = re.compile(r"(python|node|ruby)[\d.]*")
_RUNS_ANYTHING = {"run", "exec", "test", "start"}  # As in `uv run`.
_NOT_A_FILE = re.compile(r"(?!/)|/(proc|sys|dev(?!/shm/))/")
_MAX_MOVE_WORK = 5_000_000  # Comparisons. After that, the files in a renamed folder are listed under their old paths.
_EMPTY = Snapshot(size=0)


class Act(NamedTuple):
    seq: int
    step: int
    op: str
    program: str


@dataclass
class ChangedFile:
    path: str
    is_given: bool  # It was there before the agent first changed it.
    exists: bool = True
    acts: list[Act] = field(default_factory=list)  # The first few, and the last.
    original: Snapshot | None = None  # None if it is unknown, as for the next two.
    interim: Snapshot | None = None  # The first content that was seen to differ from the original.
    final: Snapshot | None = None
    was_written: bool = False
    was_removed: bool = False
    note: str = ""  # Such as where it was moved from.

    @property
    def status(self) -> Status:
        if not self.is_given:
            return "created" if self.exists else "temporary"
        if not self.exists:
            return "deleted"
        if not self.was_written:
            return "mode"
        if not _same(self.original, self.final):
            return "changed"
        return "undone" if self.interim or self.was_removed else "unchanged"

    @property
    def compared(self) -> tuple[Snapshot | None, Snapshot | None]:
        """The two contents whose diff shows what the agent did."""
        if self.status in ("undone", "temporary"):
            return self.original, self.interim or (_EMPTY if self.is_given else None)
        return self.original, self.final if self.exists else _EMPTY

    def saw(self, content: Snapshot | None) -> None:
        if self.is_given and not self.was_written:
            self.original = content
        elif content and content["size"] and not (self.interim or _same(content, self.original)):
            self.interim = content


def _same(first: Snapshot | None, second: Snapshot | None) -> bool:
    """False if either is unknown."""
    digests = [each and (each.get("blob") or each.get("sha256") or each["size"] == 0) for each in (first, second)]
    return bool(digests[0]) and digests[0] == digests[1]


def _run_by(process: kinds.Process) -> list[str]:
    """A program, and its script or module if it is an interpreter."""
    program, words = process.path or "", [word for word in process.argv[1:5] if not word.startswith("-")]
    return [program, *words[:1]] if _INTERPRETER.fullmatch(posixpath.basename(program)) else [program]


def _installer_in(process: kinds.Process) -> str:
    found = _INSTALLER.fullmatch(posixpath.basename(_run_by(process)[-1]))
    return found[1] if found and _RUNS_ANYTHING.isdisjoint(process.argv[1:5]) else ""


class FileHistory:
    def __init__(self) -> None:
        self.folded: Counter[str] = Counter()  # The number of changes that are not listed, by cause.
        self._files: dict[str, ChangedFile] = {}
        self._folders: set[str] = set()  # Those that the agent made, or that hold a tracked file.
        self._new: set[str] = set()  # Folded files and folders that the agent made.
        self._installers: dict[int, str] = {}  # By process id.
        self._move_work = 0
        self._is_over = False

    def files(self) -> list[ChangedFile]:
        """Changes to given files come first, and then the shallowest."""
        listed = (file for file in self._files.values() if file.acts and not self._is_only_linked(file))
        return sorted(listed, key=lambda file: (_ORDER.index(file.status), file.path.count("/"), file.path))

    def see(self, event: Event) -> bool:
        """Returns True if the event is a change that was folded."""
        match event.payload if event.kind in KINDS and not self._is_over else None:
            case kinds.File(actor="agent", ok=True | None) as access if access.op not in ("read", "list"):
                return self._see_access(access, Act(event.seq, event.step, access.op, access.program))
            case kinds.Process(op="exec") as process:
                inherited = self._installers.get(process.forked_from or process.pid, "")
                own = any(
                    posixpath.normpath(posixpath.join(process.cwd, name)) in self._files for name in _run_by(process)
                )
                self._installers[process.pid] = inherited or ("" if own else _installer_in(process))
            case kinds.FileState() as state if file := self._files.get(state.path):
                file.original = file.original or _from_state(state.before)
                file.final = _from_state(state.after)
            case kinds.FilesLeft() as left:
                for path in left.contents.keys() & self._files.keys():
                    self._files[path].final = left.contents[path]
            case kinds.Grading() as grading:  # Trials from release 0.1 have no other record of the content.
                self._is_over = True
                for work in grading.files:
                    if (file := self._files.get(work["path"])) and "blob" in work:
                        file.final = file.final or Snapshot(size=work["size"], blob=work["blob"])
        return False

    def _see_access(self, access: kinds.File, act: Act) -> bool:
        path, is_given = access.path, access.op not in ("create", "symlink", "mkdir")
        if _NOT_A_FILE.match(path):
            return False
        if access.op in ("utime", "chown", "setxattr", "removexattr", "chattr"):
            return bool(self._cause_to_fold(access, path, is_given=False))
        if access.op in ("rename", "link"):
            causes = [self._cause_to_fold(access, access.to, is_given=access.replaced)]
            causes.append(self._cause_to_fold(access, path, is_given=path not in self._new))
            if not all(causes):
                self._see_pair(access, act, source_is_folded=bool(causes[1]))
                return False
            cause = causes[0]
        elif not (cause := self._cause_to_fold(access, path, is_given=is_given and path not in self._new)):
            self._see_change(access, act, is_given=is_given)
            return False
        if not is_given or (access.to and not access.replaced):
            self._new.add(access.to or path)
        self.folded[cause] += access.op not in ("mkdir", "chmod")
        return True

    def _cause_to_fold(self, access: kinds.File, path: str, *, is_given: bool) -> str:
        if path in self._files:
            return ""
        if clutter.CACHE.match(path):
            return "caches"
        if "/.git/" in f"{path}/" and posixpath.basename(access.program).startswith("git"):
            return "git's own files"
        installer = self._installers.get(access.forked_from or access.pid)
        if installer and (not is_given or clutter.PACKAGES.match(path) or path.startswith(("/etc/", "/var/"))):
            return f"installed by {installer}"
        return "new files beyond the limit" if not is_given and len(self._files) >= MAX_TRACKED else ""

    def _file(self, path: str, act: Act, *, is_given: bool) -> ChangedFile:
        if not (file := self._files.get(path)):
            is_given = is_given and path not in self._new
            file = self._files[path] = ChangedFile(path, is_given, original=None if is_given else _EMPTY)
            self._folders.add(posixpath.dirname(path))
        file.acts[MAX_ACTS - 1 :] = [act]
        return file

    def _see_change(self, access: kinds.File, act: Act, *, is_given: bool) -> None:
        if access.op == "mkdir":
            self._folders.add(access.path)
            self._new.add(access.path)
        elif access.op not in ("delete", "chmod"):  # A folder's name may be used again for a file.
            self._folders.discard(access.path)
        if access.path in self._folders or (access.op == "chmod" and access.old_mode == access.new_mode):
            return
        file = self._file(access.path, act, is_given=is_given)
        if access.op == "chmod":
            file.note = f"mode {access.old_mode:o} to {access.new_mode:o}"
            return
        file.saw(access.before)
        file.was_written, file.exists, file.final = True, access.op != "delete", None
        file.was_removed |= not file.exists
        if access.op == "symlink":
            file.note = f"a link to {access.target}"

    def _see_pair(self, access: kinds.File, act: Act, *, source_is_folded: bool) -> None:
        if access.path == access.to:
            return
        if access.op == "rename" and access.path in self._folders:
            self._move_folder(access.path, access.to)
            if access.path in self._new:
                self._new.add(access.to)
                return
        else:
            self._folders.discard(access.to)
        target = self._file(access.to, act, is_given=access.replaced)
        target.saw(access.to_before)
        target.was_written, target.exists, target.final = True, True, None
        if source_is_folded:
            return
        source = self._file(access.path, act, is_given=True)
        source.saw(access.before)
        source.was_written = True
        if access.op == "rename" and not access.exchange:
            source.exists, source.was_removed, source.note = False, True, f"moved to {access.to}"
            if not source.is_given:  # Many programs write a file under another name first.
                del self._files[access.path]
        if source.is_given:
            target.note = f"{'moved' if access.op == 'rename' else 'linked'} from {access.path}"

    def _move_folder(self, old: str, new: str) -> None:
        self._move_work += len(self._folders) + len(self._files)
        if self._move_work > _MAX_MOVE_WORK:
            return
        self._folders |= {new + folder[len(old) :] for folder in self._folders if f"{folder}/".startswith(f"{old}/")}
        for path in [path for path in self._files if path.startswith(f"{old}/")]:
            file = self._files.pop(path)
            file.path = new + path[len(old) :]
            self._files[file.path] = file

    @staticmethod
    def _is_only_linked(file: ChangedFile) -> bool:
        """A hard link lets a file be changed under another name, so the file is listed only if it then differs."""
        return file.status == "unchanged" and all(act.op == "link" for act in file.acts)


def _from_state(version: FileVersion) -> Snapshot | None:
    """A `file_state` event has no size, so this one says only that the file may have content."""
    return Snapshot(size=1, blob=version["blob"]) if "blob" in version else None
