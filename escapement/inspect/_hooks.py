"""Learns of each eval as it starts, and closes the sandboxes that Inspect was told not to clean up."""

from collections.abc import Awaitable, Callable

from inspect_ai.hooks import Hooks, SampleAttemptEnd, TaskEnd, TaskStart, hooks

from escapement.inspect._opening import Eval

evals: dict[str, Eval] = {}  # The running ones, by their ids.
closers: dict[str, Callable[[], Awaitable[None]]] = {}  # For each open trial, by the uuid of its sample.


@hooks(name="escapement", description="Notes each eval's settings for the escapement sandbox.")
class EvalHooks(Hooks):
    async def on_task_start(self, data: TaskStart) -> None:
        evals[data.eval_id] = Eval(data.spec, data.plan)

    async def on_sample_attempt_end(self, data: SampleAttemptEnd) -> None:
        if close := closers.get(data.sample_id):
            await close()

    async def on_task_end(self, data: TaskEnd) -> None:
        evals.pop(data.eval_id, None)
