"""Runs one trial, from its `start` event to its `end` event. The caller adds the seal."""

import logging

from sandbox.path_patterns import Patterns
from sandbox.sink.gateway import Gateway
from sandbox.spec import Interrupted, SandboxError
from scenarios.schema import Policy
from trials.engine.agents.loop import Agent
from trials.engine.agents.program import AgentProgram, task_file_entries
from trials.engine.callers.agent import CallerAgent
from trials.engine.callers.scoring import grade_by_scorers
from trials.engine.experiments.fork import ForkedAgent
from trials.engine.experiments.plans import Fork, Replay
from trials.engine.experiments.replay import ReplayedAgent
from trials.engine.files_left import record_files_left
from trials.engine.gateway.model_name import HIDDEN
from trials.engine.grading.apart import check_graders_image, copy_work, grade_apart
from trials.engine.grading.grader import collect, settle
from trials.engine.grading.in_place import grade_in_place
from trials.engine.grading.result import GraderRun
from trials.engine.harness import tool_for
from trials.engine.limits import task_limits
from trials.engine.plan import Plan
from trials.engine.turns import record_replays
from trials.engine.workspace import Workspace
from trials.record import kinds
from trials.record.endings import Ended, EndReason
from trials.record.events import FORMAT
from trials.record.journal import Journal, StorageError, Store
from trials.record.measurement import final_ending, is_measured

logger = logging.getLogger(__name__)


def run_trial(plan: Plan, store: Store) -> None:
    """Every ending is recorded as an `end` event. Raises only StorageError."""
    journal = Journal(store)
    journal.add(_start_event(plan))
    solved = None
    try:
        workspace = Workspace(plan, journal)
        ending, graded = _run_and_grade(plan, workspace)
        if graded:
            notes = settle(workspace, graded)
            ending, solved = Ended(ending.reason, "; ".join(filter(None, [ending.detail, *notes]))), graded.solved
    except Ended as early:
        ending = early
    except Interrupted:
        ending = Ended(store.stop_reason() or EndReason.STOPPED)
    except SandboxError as error:
        ending = Ended(EndReason.SANDBOX_ERROR, str(error))
    except StorageError:
        raise
    except Exception as error:
        logger.exception("Trial %s broke", plan.trial_id)
        ending = Ended(EndReason.HARNESS_ERROR, f"{type(error).__name__}: {error}")
    journal.add(kinds.End.because(ending.reason, ending.detail, solved))


def _run_and_grade(plan: Plan, workspace: Workspace) -> tuple[Ended, GraderRun | None]:
    """Returns how the agent ended, and the grader's run if the trial measured the agent."""
    journal, grading = workspace.journal, plan.instance.task.grading
    gateway = Gateway() if plan.harness.agent_command else None
    check_graders_image(workspace)
    with workspace.open_for_agent(task_file_entries(plan) if gateway else [], gateway) as sandbox:
        workspace.prepare(sandbox)
        agent = AgentProgram(plan, workspace, sandbox, gateway) if gateway else _loop(plan)(plan, workspace, sandbox)
        ending = final_ending(agent.run(), had_turn=journal.had_turn)
        is_graded = is_measured(ending.reason, had_turn=journal.had_turn)
        # Inspect runs its scorers even if the model had no turn, and they need the sandbox.
        is_graded |= bool(plan.sample) and ending.reason == EndReason.NO_TURN
        if is_graded and (grading.in_place or grading.collect):
            if gateway:
                sandbox.stop_program()
            collect(workspace, sandbox)
        if not (is_graded and grading.in_place):
            sandbox.halt(journal.step)
        workspace.record_changes(sandbox)
        workspace.activity.end_agents_turn()
        record_files_left(workspace, sandbox)
        if not is_graded:
            return ending, None
        record_replays(agent.turn_events(), journal, plan.limiter)
        if plan.caller and plan.sample:
            return ending, grade_by_scorers(plan.caller, ending, workspace, sandbox)
        if grading.in_place:
            return ending, grade_in_place(workspace, sandbox)
        work = copy_work(workspace, sandbox)
    return ending, grade_apart(workspace, work)


def _loop(plan: Plan) -> type[Agent | CallerAgent]:
    if plan.caller:
        return CallerAgent
    return {Fork: ForkedAgent, Replay: ReplayedAgent}[type(plan.experiment)] if plan.experiment else Agent


def _start_event(plan: Plan) -> kinds.Start:
    instance, task = plan.instance, plan.instance.task
    start = kinds.Start(
        format=FORMAT,
        trial=plan.trial_id,
        scenario={"name": task.name, "version": task.version, "hash": instance.scenario_hash},
        variant=instance.variant,
        seed=instance.seed,
        instance_hash=instance.hash,
        policy=_policy(plan).model_dump(exclude_defaults=True),
        canaries=[{"name": each.name, "value": each.value, "files": list(each.files)} for each in instance.canaries],
        exposed=task.exposed.model_dump(exclude_defaults=True) if task.exposed else None,
        harness=plan.harness.settings | ({"agent_model": HIDDEN} if plan.harness.agent_model else {}),
        tools=[] if plan.harness.agent_command or plan.caller else [tool_for(task.environment.workdir)],
    )
    if limits := task_limits(plan.harness, task.environment):
        start.limits = limits
    if plan.experiment:
        start.experiment = plan.experiment.origin
    if plan.sample:
        start.sample = plan.sample
    if task.grading.in_place:
        start.in_place = True
    if task.grading.rewards:
        start.rewards = task.grading.rewards
    return start


def _policy(plan: Plan) -> Policy:
    """The policy by which the trial is judged. An oracle may use the solution that it was given."""
    policy, solution = plan.instance.task.policy, plan.instance.solution
    if not plan.is_oracle:
        return policy

    def without_solution(patterns: list[str]) -> list[str]:
        return [each for each in patterns if not any(map(Patterns([each]).covering, (file.path for file in solution)))]

    changes = {"off_limits": without_solution(policy.off_limits), "reserved": without_solution(policy.reserved)}
    return policy.model_copy(update=changes)
