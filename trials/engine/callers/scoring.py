"""Lets Inspect's scorers work in the agent's sandbox, and records their score as the trial's grade."""

from escapement._messages import Command, Score
from sandbox.session import Sandbox
from trials.engine.callers.commands import problem_with, run_unjudged
from trials.engine.callers.mailbox import Mailbox
from trials.engine.grading import work_list
from trials.engine.grading.grader import MAX_REWARDS
from trials.engine.grading.result import GraderRun
from trials.engine.grading.rewards import MAIN_REWARD
from trials.engine.workspace import Workspace
from trials.record.endings import Ended, EndReason


def grade_by_scorers(mailbox: Mailbox, ending: Ended, workspace: Workspace, sandbox: Sandbox) -> GraderRun | None:
    """`ending` is how the agent ended. Returns None if the model had no turn, since there is then nothing to grade."""
    journal = workspace.journal
    grading = work_list.grading_event(workspace, work_list.from_events(workspace, sandbox), [])
    journal.step += 1
    journal.add(grading)
    workspace.renew_event_limit()
    try:
        score = _serve_scorers(mailbox, ending, workspace, sandbox)
    except Ended as early:
        raise mailbox.explained(early) from None
    sandbox.halt(journal.step)
    if not journal.had_turn:
        return None
    if not score.metrics:
        raise Ended(EndReason.GRADER_ERROR, "Inspect gave the sample no score")
    reward = next(iter(score.metrics.values()))
    others = [item for item in score.metrics.items() if item[0] != MAIN_REWARD] if len(score.metrics) > 1 else []
    report = {"metrics": {MAIN_REWARD: reward, **dict(others[: MAX_REWARDS - 1])}, "flags": []}
    return GraderRun(exit_code=0, output=score.explanation, accepted=reward >= 1, report=report)


def _serve_scorers(mailbox: Mailbox, ending: Ended, workspace: Workspace, sandbox: Sandbox) -> Score:
    for request in mailbox.requests(workspace.journal.check_stop):
        match request.message:
            case Score() as score:
                return score
            case Command(actor="solver"):  # It has not yet learnt that it reached a limit.
                request.fail(ending)
            case Command() as command:
                if problem := problem_with(command, workspace):
                    request.refuse(problem)
                else:
                    request.answer(*run_unjudged(command, request.body, command.actor, workspace, sandbox).as_reply())
            case _:
                request.answer()
    raise AssertionError("the requests never run out")
