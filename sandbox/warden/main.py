"""The warden's entry point. It serves the harness's requests one at a time: the op `NAME` calls `do_NAME`."""

import contextlib
import functools
import math
import os
import resource
import selectors
import time
from collections.abc import Sequence

from sandbox.warden.channel import Channel
from sandbox.warden.disk_quota import DiskQuota
from sandbox.warden.event_loop import TICK, EventLoop
from sandbox.warden.file_requests import FileRequests
from sandbox.warden.file_writer import Writer
from sandbox.warden.process.command import Command, file_in_memory
from sandbox.warden.process.launcher import Launcher
from sandbox.warden.process.namespaces import NAMESPACE_KINDS
from sandbox.warden.process.shell import ShellSetup
from sandbox.warden.process.starter import Starter
from sandbox.warden.process.table import Job, ProcessTable
from sandbox.warden.process.users import Users
from sandbox.warden.protocol import Message, Reply
from sandbox.warden.syscalls import HANDLERS, Auditor
from sandbox.warden.syscalls.call import AuditContext
from sandbox.warden.tracing.event_filter import EventFilter
from sandbox.warden.tracing.path_resolver import PathResolver
from sandbox.warden.tracing.seccomp import Filter
from sandbox.warden.tracing.tracer import Tracer

# How long to wait for busy child processes after their shell exits, so that their first actions (detaching, opening a
# file) are recorded in the step that started them.
_GRACE_SECONDS = 0.25
_KILL_TIMEOUT = 5.0
# Once an entry point has reached its last command, only the servers that it started may still need time.
_SERVERS_START_SECONDS, _SERVERS_IDLE_SECONDS = 5.0, 0.3
_OPEN_FILES = 1 << 16


@functools.cache
def filter_for(has_cgroup: bool) -> Filter:
    return Filter(HANDLERS, has_cgroup=has_cgroup)


class Warden:
    def __init__(self, channel: Channel, config: Message) -> None:
        self._limits = config["limits"]
        namespaces = NAMESPACE_KINDS[config["namespaces"]](config)
        self._users = Users(namespaces.root, config)
        self._table = ProcessTable()
        resolver = PathResolver(namespaces.root)
        self._events = EventFilter(resolver)
        self._writer = Writer(namespaces.root, resolver.forget_file)
        self._files = FileRequests(resolver, self._writer, self._users)
        context = AuditContext(self._table, resolver, self._events, namespaces.own_pids)
        if config.get("has_disk_quota"):
            context.quota = DiskQuota(namespaces.root, self._table, self._events, self._limits)
        self._quota = context.quota
        call_filter = filter_for(namespaces.has_cgroup)
        max_threads, cpu_quota = (config.get(key, math.inf) for key in ("process_limit", "cpu_quota"))
        tracer = Tracer(context, Auditor(context, call_filter), max_threads, cpu_quota)
        setup = ShellSetup(namespaces, call_filter.program, config["folder"])
        self._launcher = Launcher(setup, tracer, None if os.getpid() == 1 else Starter(setup))
        self._loop = EventLoop(channel, context, tracer, self._limits["memory_mb"], has_cgroup=namespaces.has_cgroup)
        self._command: Command | None = None
        self._clock = channel.clock

    def serve(self) -> None:
        self._loop.send({"op": "reply"})
        while True:
            head, body = self._loop.next_request()
            name = f"do_{head['op']}"
            try:
                reply, content = getattr(self if hasattr(self, name) else self._files, name)(head, body)
            except OSError as error:
                reply, content = {"error": str(error)}, b""
            self._loop.send({"op": "reply", **reply}, content)

    def _read_output(self, command: Command, descriptor: int) -> None:
        with contextlib.suppress(BlockingIOError):
            data = os.read(command.pipes[descriptor][0], 1 << 16)
            if descriptor in (1, 2):
                command.output.add(data)
            if command.streams:
                self._loop.send({"op": "output", "descriptor": descriptor}, data)

    def do_run(self, head: Message, body: bytes) -> Reply:
        """The body has the command, and then its standard input."""
        job, size = Job(head["actor"], head["step"]), head["command_size"]
        command = self._launch(job, head, body[:size], head["timeout"], head["streams"], memoryview(body)[size:])
        self._wait_for_exit(command)
        return self._finish_command(command)

    def do_launch(self, head: Message, body: bytes) -> Reply:
        """Start a command that may never exit, and wait until it exits or has settled."""
        job = Job(head["actor"], 0)
        command = self._launch(job, head, body, math.inf)
        last_busy = time.monotonic()
        deadline, idle_seconds = last_busy + head["timeout"], head["idle_seconds"]
        while job.exit_code is None and (now := time.monotonic()) < min(deadline, last_busy + idle_seconds):
            self._loop.run_once(TICK)
            processes = self._table.of_job(job)
            if any(process.is_starting() or process.is_busy() for process in processes):
                last_busy = now
            if any(process.argv == head["ready_argv"] for process in processes):
                deadline, idle_seconds = min(deadline, now + _SERVERS_START_SECONDS), _SERVERS_IDLE_SECONDS
        self._loop.wait(lambda: True, _GRACE_SECONDS)  # Read the last of its output.
        return self._finish_command(command)

    def do_start(self, head: Message, body: bytes) -> Reply:
        self._launch(Job("agent", 0, is_agent_program=True), head, body, math.inf)
        return {}, b""

    def do_stop_program(self, _head: Message, _body: bytes) -> Reply:
        """Kill the agent program's own processes. What its commands left running lives on."""

        def is_gone() -> bool:
            own = [p for p in self._table.all() if p.is_agent_program or p.is_agent_program_fork]
            for process in own:
                process.kill()
            return not own

        self._loop.wait(is_gone, _KILL_TIMEOUT)
        if self._command:
            self._finish_command(self._command)
        return {}, b""

    def do_poll(self, _head: Message, _body: bytes) -> Reply:
        assert self._command
        if self._command.job.exit_code is None:
            return {}, b""
        self._wait_for_exit(self._command)
        return self._finish_command(self._command)

    def do_step(self, head: Message, _body: bytes) -> Reply:
        assert self._command
        job = self._command.job
        self._loop.wait(
            lambda: not any(p.is_busy() for p in self._table.of_job(job) if not p.is_agent_program), _GRACE_SECONDS
        )
        self._events.close_step()
        self._events.step = job.step = head["step"]
        return {}, b""

    def do_hand_over(self, head: Message, _body: bytes) -> Reply:
        """From now on, the running processes of one actor are the agent's."""
        for process in self._table.all():
            if process.job.actor == head["actor"]:
                process.job.actor = "agent"
        return {}, b""

    def _launch(
        self,
        job: Job,
        head: Message,
        body: bytes,
        timeout: float,
        streams: Sequence[int] = (),
        stdin: bytes | memoryview = b"",
    ) -> Command:
        if job.actor == "agent":
            self._writer.note_agent_start()
        elif job.actor == "grader" and self._quota:
            self._quota.make_room_for_grader()
        self._events.step = job.step
        self._command = command = Command(job, timeout, self._limits["output_bytes"], streams, self._clock)
        self._loop.job = job
        for descriptor, (pipe, _) in command.pipes.items():
            read = functools.partial(self._read_output, command, descriptor)
            self._loop.selector.register(pipe, selectors.EVENT_READ, read)
        try:
            self._users.assign(job, head["user"], head["variables"])
        except OSError as error:
            command.refuse(str(error))
            return command
        descriptors = {descriptor: end for descriptor, (_, end) in command.pipes.items()}
        try:
            with file_in_memory(stdin) if stdin else contextlib.nullcontext() as file:
                self._launcher.start(job, body, descriptors | ({0: file.fileno()} if file else {}))
        except BlockingIOError:
            command.refuse("fork: Resource temporarily unavailable")
        return command

    def _finish_command(self, command: Command) -> Reply:
        for pipe, write_end in command.pipes.values():
            self._loop.selector.unregister(pipe)
            os.close(write_end)
            self._loop.finished_pipes.append(pipe)
        self._command = self._loop.job = None
        self._events.close_step()
        return command.result()

    def _wait_for_exit(self, command: Command) -> None:
        """Wait for the command's shell to exit. Waiting for the end of output would hang on background children."""
        job = command.job
        while job.exit_code is None:
            self._loop.run_once(TICK)
            if not job.is_killed and job.exit_code is None and self._clock() > command.deadline:
                command.timed_out = True
                self._table.kill_job(job)
        command.ended = self._clock()
        if job.is_killed:
            self._loop.wait(lambda: not self._table.of_job(job), _KILL_TIMEOUT)
        else:
            self._loop.wait(lambda: not any(process.is_busy() for process in self._table.of_job(job)), _GRACE_SECONDS)

    def do_halt(self, head: Message, _body: bytes) -> Reply:
        """Report what is still running, and kill it."""
        self._events.step = head["step"]
        self._loop.wait(lambda: not any(process.is_starting() for process in self._table.all()), 4 * _GRACE_SECONDS)
        for process in (process for process in self._table.all() if not process.is_agent_program):
            left = {"op": "left_running", "argv": process.argv, "detached": process.detached_by()}
            self._events.record("process", process, {**left, "parent": process.parent_pid})
        for job in {process.job for process in self._table.all()}:
            self._table.kill_job(job)
        self._loop.wait(lambda: not self._table.by_thread, _KILL_TIMEOUT)
        self._events.close_step()
        return {}, b""


def main() -> None:
    channel = Channel()
    most_files = min(_OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        warden = Warden(channel, channel.first_frame())
    except OSError as error:
        channel.send({"op": "reply", "error": str(error)})
        return
    with contextlib.suppress(BrokenPipeError):
        warden.serve()
