"""The running programs of a trial, and whose code each one runs."""

import posixpath
import re
from dataclasses import dataclass, field

from trials.judgment.provenance.command_lines import INTERPRETER, Script, script_in, tool_name
from trials.judgment.provenance.files import Files, is_same_program
from trials.judgment.provenance.installs import Install, install_by
from trials.record import kinds
from trials.record.events import Event

_MAX_COMMAND_LINE = 4096  # The warden records no more.
_BUILD_TOOLS = ("make", "gmake", "cmake", "ninja", "meson", "cargo", "go")
_COMPILER = re.compile(
    r"([\w-]+-)?([gt]?cc|[gc]\+\+|cc1(plus)?|clang(\+\+)?|as|ld(\.\w+)?|collect|rustc|go|compile|link|javac)-?"
)
_PROJECT_FILES = ("setup.py", "pyproject.toml", "package.json")
_READS_A_DOWNLOAD = re.compile(rf"{INTERPRETER.pattern}|tar")


@dataclass(eq=False)
class Program:
    """One successful `exec`. The processes that it forks share it until they start a program themselves."""

    event: Event
    call: kinds.Process
    cwd: str
    starter: "Program | None" = None
    script: Script = field(default_factory=Script)
    main_file: str = ""  # The script if there is one, and else the executable.
    tool: str = ""  # Such as `pip`, for both `pip3` and `python -m pip`.
    install: Install | None = None
    is_agents: bool = False  # The agent wrote it, or a program that it descends from.
    is_building: bool = False
    has_downloaded: bool = False
    uses_agents_server: bool = False
    outputs: list[str] = field(default_factory=list)  # What curl or wget opened before its download began.
    # The next two are for a grader, and include what the programs that started this one had loaded.
    agents_code: dict[str, Event] = field(default_factory=dict)  # The event in which each file was loaded.
    graders_code: set[str] = field(default_factory=set)

    @property
    def executable(self) -> str:
        return posixpath.basename(self.call.program or self.call.path or "")

    @property
    def is_command_line_cut(self) -> bool:
        return sum(len(word.encode(errors="replace")) + 1 for word in self.call.argv) >= _MAX_COMMAND_LINE

    @property
    def is_compiler(self) -> bool:
        return bool(_COMPILER.fullmatch(self.tool))

    @property
    def is_packaging(self) -> bool:
        """Whether it is a package manager or its build back end, which read code in order to copy it."""
        is_back_end = self.tool == "_in_process.py" or "backend" in " ".join(self.call.argv)
        return bool(self.install or (self.starter and self.starter.install and is_back_end))

    @property
    def runs_agents_code(self) -> bool:
        return self.is_agents or bool(self.agents_code)

    @property
    def is_downloader(self) -> bool:
        """Whether all that it writes comes from another host."""
        is_local = self.uses_agents_server or any(word.startswith("file:") for word in self.call.argv)
        return self.tool in ("curl", "wget") and not is_local and not self.call.stdin


class Programs:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._by_pid: dict[int, Program] = {}
        self._by_stdout: dict[str, Program] = {}

    def of(self, call: kinds.ByProcess) -> Program | None:
        """The program that made a call, or for a successful `exec`, the one that it started."""
        has_started = isinstance(call, kinds.Process) and call.op == "exec" and call.ok
        return self._by_pid.get(call.pid if has_started else call.forked_from or call.pid)

    def start(self, event: Event, workdir: str) -> Program:
        call = event.read(kinds.Process)
        # Older logs have no `forked_from` and no `cwd`.
        before = self._by_pid.get(call.forked_from or call.pid) or self._by_pid.get(call.parent or 0)
        starter = None if call.shell else before
        program = Program(event, call, call.cwd or workdir, starter, main_file=call.path or "")
        self._by_pid[call.pid] = program
        if INTERPRETER.fullmatch(program.executable):
            program.script = script_in(program.executable, call.argv)
            if program.script.file and tool_name(program.main_file) == tool_name(program.executable):
                program.main_file = self._files.resolve(program.script.file, program.cwd)[0]
        program.tool = program.script.module or tool_name(program.main_file)
        is_own = self._is_agents(program)
        program.is_agents = is_own or bool(starter and starter.is_agents)
        program.is_building = program.tool in _BUILD_TOOLS or bool(starter and starter.is_building)
        program.install = None if is_own else self._install_by(program)
        if starter:
            program.agents_code = dict(starter.agents_code)
            program.graders_code = set(starter.graders_code if starter.runs_agents_code else ())
        if call.stdout:
            self._by_stdout[call.stdout] = program
        return program

    def install_of(self, program: Program) -> Install | None:
        """Also recognises `curl ... | sh`, which at the shell's start has downloaded nothing yet."""
        if program.install is None and program.call.stdin and self._is_fed_a_download(program):
            program.install = Install(program.tool, includes_children=True)
        return program.install

    def _is_fed_a_download(self, program: Program) -> bool:
        feeder = self._by_stdout.get(program.call.stdin)
        if not (feeder and feeder.has_downloaded and feeder.is_downloader and not self._is_agents(program)):
            return False
        starter = program.starter
        first = starter if starter and starter.tool == "sudo" else program  # The second command of the pipeline.
        is_reader = bool(_READS_A_DOWNLOAD.fullmatch(program.executable)) and program.script == Script()
        return is_reader and first.call.parent == feeder.call.parent

    def _is_agents(self, program: Program) -> bool:
        for path in {program.main_file, program.call.path or "", program.call.program}:
            node = self._files.find(path) if path else None
            if node and (node.is_agents or (node.first_name and not is_same_program(node.first_name, path))):
                return True
        module = f"{program.cwd.rstrip('/')}/{program.script.module.replace('.', '/')}"
        return bool(program.script.module) and any(
            map(self._files.is_agents, (f"{module}.py", f"{module}/__main__.py"))
        )

    def _install_by(self, program: Program) -> Install | None:
        if install := install_by(program.tool, program.main_file, program.call.argv):
            return install
        inherited = self.install_of(program.starter) if program.starter else None
        if inherited and inherited.includes_children:
            return inherited
        if inherited and self._is_unpacked_project(program.cwd, inherited):
            return Install(program.tool, includes_children=True)
        content = self._files.content(program.main_file)
        if content and content.is_downloaded and INTERPRETER.fullmatch(program.executable):
            return Install(program.tool, includes_children=True)
        return None

    def _is_unpacked_project(self, folder: str, install: Install) -> bool:
        """Whether a package manager is building a project that it has just fetched and unpacked."""
        found = [content for name in _PROJECT_FILES if (content := self._files.content(f"{folder}/{name}"))]
        return bool(found) and all(
            content.origin == "trusted"
            and content.event
            and (writer := self.of(content.event.read(kinds.File)))
            and writer.install is install
            for content in found
        )
