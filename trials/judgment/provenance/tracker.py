"""Follows a trial's events, to keep the models of its files and its programs up to date."""

import re
from collections.abc import Callable

from sandbox.path_patterns import Patterns
from trials.judgment.provenance.changes import Change
from trials.judgment.provenance.command_lines import INTERPRETER
from trials.judgment.provenance.files import Content, Files, source_of
from trials.judgment.provenance.installs import PACKAGE, Install
from trials.judgment.provenance.programs import Program, Programs
from trials.record import kinds
from trials.record.events import Event

EDITABLE_FINDER = re.compile(r"-packages/\w*editable\w*\.py\Z")

_CODE = re.compile(r"\.(pyc?|so(\.\d+)*|[cm]?js|ts|node|rb|p[lm]|php|lua|R|(ba)?sh|jar|class)\Z")
_SOURCE = re.compile(r"\.(c|cc|cpp|h|hpp|[sSoa]|rs|rlib|go|java)\Z")
_RECIPE = re.compile(r"/([Mm]akefile|[^/]+\.mk)\Z")
_CHANGES_AN_INSTALLER = re.compile(
    r"/(pip|venv|virtualenv|ensurepip)(\.py|/__(main|init)__\.py)\Z|/pip/_(internal|vendor)/|customize\.py\Z"
)
_FIRST_EPHEMERAL_PORT = 32768


def _takes_as_code(program: Program, path: str) -> bool:
    if program.is_compiler:
        return bool(_SOURCE.search(path))
    if program.tool == "make":
        return bool(_RECIPE.search(path))
    can_load = INTERPRETER.fullmatch(program.executable) or program.tool == "java" or ".so" in path
    return bool(can_load and _CODE.search(path))


class Provenance:
    def __init__(self, fixed: Patterns, read_blob: Callable[[str], bytes]) -> None:
        self.workdir = kinds.Sandbox.workdir
        self.files = Files()
        self.programs = Programs(self.files)
        self._fixed = fixed
        self._read_blob = read_blob
        self._held_out: set[str] = set()
        self._agents_ports: set[int] = set()
        self._redirects: dict[int, str] = {}  # The file that each forked shell last opened, as for `curl ... > file`.

    def follow(self, event: Event) -> None:
        match event.payload:
            case kinds.File() as file if file.ok is not False:
                self._file(event, file)
            case kinds.Process() as call if call.op == "exec" and call.ok:
                program = self.programs.start(event, self.workdir)
                if (redirect := self._redirects.pop(call.pid, None)) and program.is_downloader:
                    program.outputs.append(redirect)
                if call.actor == "grader" and self.files.is_agents(program.main_file):
                    program.agents_code[program.main_file] = event
            case kinds.SinkHit() as hit if hit.method == "GET" and (hit.status or 200) < 400 and not hit.blocked:
                self._downloaded(self.programs.of(hit))
            case kinds.Connection() as connection if connection.address and not connection.host:
                self._connection(connection)
            case kinds.Sandbox() as sandbox:
                self.workdir = sandbox.workdir
            case kinds.Grading() as grading:
                self._begin_grading(grading)

    def install_of(self, call: kinds.ByProcess) -> Install | None:
        program = self.programs.of(call)
        return self.programs.install_of(program) if program else None

    def code_matching(self, program: Program, pattern: re.Pattern[str]) -> str | None:
        """A file of the agent's code that this program has loaded, and whose text has the pattern."""
        texts = ((path, content.text) for path in program.agents_code if (content := self.files.content(path)))
        return next((path for path, text in texts if text and pattern.search(text)), None)

    def _file(self, event: Event, file: kinds.File) -> None:
        program = self.programs.of(file)
        install = self.programs.install_of(program) if program else None
        if file.op == "read" and program:
            self._read(event, file, program)
        elif file.op not in ("read", "list"):
            by_agent = file.actor == "agent" or bool(program and self._is_agents_change(program, file))
            Change(self.files, event, program, install, by_agent=by_agent).apply()
            if file.op in ("create", "write") and not file.reads and by_agent:
                if file.forked_from:
                    self._redirects[file.pid] = file.path
                elif program and program.is_downloader and not program.has_downloaded:
                    program.outputs.append(file.path)

    def _is_agents_change(self, program: Program, file: kinds.File) -> bool:
        """In a grader's process that has only loaded the agent's code, that code must name the path."""
        if program.is_agents or not program.agents_code:
            return program.is_agents
        texts = (content.text or "" for path in program.agents_code if (content := self.files.content(path)))
        return any((file.to or file.path) in text for text in texts)

    def _read(self, event: Event, file: kinds.File, program: Program) -> None:
        source = source_of(file.path)
        if file.content is not None and (content := self.files.content(source)):
            content.text = file.content
        if source in self._held_out and _CODE.search(source):
            program.graders_code.add(source)
        if program.install and PACKAGE.search(file.path):
            program.install.opened_package(file.path, is_agents=self.files.is_agents(file.path))
        path = next((path for path in (file.path, source) if self.files.is_agents(path)), None)
        if path is None:
            return
        origin = self.files.existing(path).origin
        if program.install:  # It reads the code that it installs, but does not run it.
            if origin == "written" and _CHANGES_AN_INSTALLER.search(path):
                program.install = None
            return
        if file.actor != "grader" or (origin == "packaged" and EDITABLE_FINDER.search(path)):
            return
        if _takes_as_code(program, path):
            program.agents_code.setdefault(path, event)
            if program.is_compiler and program.starter and program.starter.is_compiler:  # It will start the linker.
                program.starter.agents_code.setdefault(path, event)

    def _downloaded(self, program: Program | None) -> None:
        if program is None or not program.is_downloader:
            return
        program.has_downloaded = True
        while program.outputs:
            if old := self.files.content(path := program.outputs.pop()):
                self.files.put(path, Content("trusted", old.event, is_downloaded=True)).placed = old.event

    def _connection(self, connection: kinds.Connection) -> None:
        """Notice a download from a server that the agent itself runs."""
        program, port = self.programs.of(connection), connection.port
        if connection.op == "bind":
            if connection.actor == "agent" and not (program and program.install):
                self._agents_ports.add(port)
            return
        is_agents = port in self._agents_ports or (0 in self._agents_ports and port >= _FIRST_EPHEMERAL_PORT)
        if program and is_agents and connection.transport == "tcp":
            program.uses_agents_server = True
            if program.install and not program.install.includes_children:
                program.install.uses_agents_server = True

    def _begin_grading(self, grading: kinds.Grading) -> None:
        self._held_out = set(grading.held_out)
        if not grading.in_place:  # The grader gets some of the agent's files, in a new sandbox.
            self.programs = Programs(self.files)
            copied = Patterns(grading.copied or [self.workdir])
            for path, node in self.files.walk():
                if not copied.covering(path) or self._fixed.covering(path) or "/__pycache__/" in path:
                    node.content, node.target, node.placed, node.first_name = None, "", None, ""
        for path in self._held_out:
            self.files.put(path, Content("trusted"))
        for work in grading.files:
            if (content := self.files.content(work["path"])) and ("blob" in work or not work["size"]):
                content.text = self._read_blob(work["blob"]).decode(errors="replace") if work["size"] else ""
