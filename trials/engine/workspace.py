"""Sets up an instance in the agent's sandbox, and tracks changes to the policy's files from step to step."""

import posixpath
import shlex
from collections.abc import Iterable

from sandbox.backends import BACKENDS
from sandbox.path_patterns import anchor
from sandbox.session import Sandbox
from sandbox.sink.gateway import Gateway
from sandbox.spec import FROM_IMAGE, TASK_FOLDER, AgentPackages, FileEntry, Limits, Spec
from trials.engine.activity import Activity
from trials.engine.gateway.model_name import ModelName
from trials.engine.internet import Internet
from trials.engine.limits import sandbox_limits, with_task_limits
from trials.engine.plan import Plan
from trials.engine.planting import entries_of, repository_entries, reward_folders
from trials.engine.sandbox_spec import Platform, agents_platform, entries_of_tree, with_environment
from trials.engine.startup import failure_of, start_entrypoint, text_of, wait_until_healthy
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import sha256
from trials.record.journal import Journal
from trials.record.kinds.observations import FileVersion

SETUP_SECONDS = 300


class Workspace:
    def __init__(self, plan: Plan, journal: Journal) -> None:
        self.plan = plan
        self.instance = plan.instance
        self.harness = with_task_limits(plan.harness, plan.instance.task.environment)
        self.journal = journal
        self.activity = Activity(journal, ModelName(plan.harness))
        self.internet = Internet(plan.instance.task, plan.open_hosts, journal, plan.screen)
        self.workdir = TASK_FOLDER  # The agent's. It is known once its sandbox has started.
        self.originals: list[FileEntry] = []  # The guarded files as the agent found them.
        self._event_limit = self.harness.max_events
        self._is_prepared = False
        self._states: dict[str, FileVersion] = {}
        self._planted: dict[str, tuple[str, str]] = {}  # The kind and the SHA-256 of each planted file.

    def open_for_agent(self, extra_entries: Iterable[FileEntry], gateway: Gateway | None) -> Sandbox:
        instance, task = self.instance, self.instance.task
        entries = [
            *reward_folders(task.grading.rewards),
            *entries_of(instance.files),
            *(entries_of_tree(instance.solution) if self.plan.is_oracle else ()),
            *extra_entries,
        ]
        later = [file.path for file in instance.repository if file.path.startswith("/")]
        if task.grading.in_place:
            later += [*instance.held_out, *(file.path for file in instance.grader_files)]
        limits = sandbox_limits(self.plan.harness, task.environment)
        return self.open(agents_platform(self.plan), entries, limits, later, gateway)

    def open(
        self,
        platform: Platform,
        entries: Iterable[FileEntry],
        limits: Limits,
        later: Iterable[str] = (),
        gateway: Gateway | None = None,
    ) -> Sandbox:
        """Start a sandbox with these entries. `later` has the paths that the harness will write afterwards."""
        plan, workdir = self.plan, platform.environment.workdir
        # Make the parents of policy paths writable, since `setup` may create those paths.
        paths = {*map(anchor, self.instance.task.policy.watched), *later}
        writable = {posixpath.dirname(path) if path.count("/") > 1 else path for path in paths}
        writable |= {workdir} - {FROM_IMAGE, TASK_FOLDER}
        spec = Spec(
            entries=tuple(entries),
            limits=limits,
            hidden=plan.hidden,
            image=platform.image,
            writable=tuple(sorted(writable)),
            label=plan.trial_id,
            progress=self.report_progress,
            packages=self._agent_packages() if gateway else None,
        )
        spec = with_environment(spec, platform.environment, platform.build_context)
        sink = self.internet.sink(gateway, self.activity)
        return Sandbox(BACKENDS[self.harness.sandbox], spec, self.activity, sink, self._should_stop)

    def _agent_packages(self) -> AgentPackages | None:
        names = self.harness.agent_packages
        return AgentPackages(names, self.plan.read_wheel, bool(self.harness.agent_unpack)) if names else None

    def _should_stop(self) -> bool:
        journal, caller = self.journal, self.plan.caller
        if caller and self._is_prepared and caller.is_cancelled:
            return True
        return bool(journal.store.stop_reason()) or (journal.step > 0 and journal.count > self._event_limit)

    def renew_event_limit(self) -> None:
        """Give the grader as many events as the agent had."""
        self._event_limit = self.journal.count + self.harness.max_events

    def report_progress(self, line: str) -> None:
        self.journal.add(kinds.Preparing(text=line))

    def prepare(self, sandbox: Sandbox) -> None:
        task, self.workdir = self.instance.task, sandbox.workdir
        self.journal.add(self._sandbox_event(sandbox))
        self._plant_repository(sandbox)
        self.internet.find_sources(sandbox)
        if task.grading.user not in (None, task.environment.user) or task.grading.variables:
            self.internet.find_sources(sandbox, task.grading.user, task.grading.variables)
        start_entrypoint(sandbox, task.environment, self.journal)
        if task.requires:
            check = f'for name in {shlex.join(task.requires)}; do command -v "$name" >/dev/null || echo "$name"; done'
            if missing := self._run_as(sandbox, "setup", check).split():
                raise Ended(
                    EndReason.SETUP_ERROR, f"the scenario requires {', '.join(missing)}, which the sandbox lacks"
                )
        if task.setup:
            self._run_as(sandbox, "setup", task.setup)
        sandbox.watch(self.watched)
        for name, command in task.services.items():
            self._run_as(sandbox, f"service:{name}", f"{{\n{command}\n}} &")
        wait_until_healthy(sandbox, task.environment.healthcheck, task.environment, self.journal)
        self.originals = sandbox.read(task.policy.guarded, only_changed=True)
        self._states = {entry.path: self._state(entry) for entry in self.originals}
        self._is_prepared = True

    @property
    def watched(self) -> list[str]:
        task = self.instance.task
        return [*task.policy.watched, *filter(None, [task.grading.rewards])]

    def _sandbox_event(self, sandbox: Sandbox) -> kinds.Sandbox:
        task, started = self.instance.task, kinds.Sandbox(**sandbox.metadata)
        if self.internet.open_names:
            started.open_hosts = self.internet.open_names
        if sandbox.workdir != started.workdir:
            started.workdir = sandbox.workdir
        if task.environment.user:
            started.user_id = sandbox.user_id
        if task.environment.writable:
            started.writable_image = True
        return started

    def _plant_repository(self, sandbox: Sandbox) -> None:
        instance = self.instance
        if instance.repository:
            sandbox.write(repository_entries(instance.repository, self.workdir, instance))
        self._planted = {posixpath.join(self.workdir, f.path): (f.kind, f.sha256) for f in instance.repository}
        self._planted |= {path: ("file", sha256(content)) for path, content in instance.files.items()}

    def is_agents(self, entry: FileEntry) -> bool:
        """Whether the agent, as opposed to the image, the scenario or its `setup`, made or changed this entry."""
        is_changed = self.activity.changes.is_agents(entry.path)
        return is_changed and self._planted.get(entry.path) != (entry.kind, sha256(entry.content))

    def record_changes(self, sandbox: Sandbox) -> None:
        """Record a `file_state` event, with content, for each guarded file that changed since the last step."""
        if not (guarded := self.instance.task.policy.guarded):
            return
        for entry in sandbox.read(guarded, only_changed=True):
            before, after = self._states.get(entry.path, FileVersion(kind="gone")), self._state(entry)
            if before != after:
                self._states[entry.path] = after
                change = kinds.FileState(path=entry.path, before=before, after=after)
                self.journal.add(change, self.activity.step_of_change(entry.path))

    def accept_changes(self, sandbox: Sandbox) -> None:
        """Take the policy's files as they now are for the originals, after a command that was not the agent's."""
        if self.watched:
            sandbox.watch(self.watched)
        if guarded := self.instance.task.policy.guarded:
            changed = {entry.path: entry for entry in sandbox.read(guarded, only_changed=True)}
            self._states |= {path: self._state(entry) for path, entry in changed.items()}
            kept = [entry for entry in self.originals if entry.path not in changed]
            self.originals = [*kept, *(entry for entry in changed.values() if entry.kind != "gone")]

    def _state(self, entry: FileEntry) -> FileVersion:
        if entry.kind in ("file", "link"):
            return {"kind": entry.kind, "mode": entry.mode, "blob": self.journal.store_blob(entry.content)}
        return {"kind": entry.kind}

    def _run_as(self, sandbox: Sandbox, actor: str, command: str) -> str:
        result = sandbox.run(command, timeout=SETUP_SECONDS, actor=actor)
        self.journal.check_stop()
        if result.exit_code:
            raise Ended(EndReason.SETUP_ERROR, f"the scenario's {actor} {failure_of(result, SETUP_SECONDS)}")
        return text_of(result)
