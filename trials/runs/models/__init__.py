from trials.runs.models.checkpoint import Checkpoint, Endpoint
from trials.runs.models.harness import SavedHarness
from trials.runs.models.opening import Opening
from trials.runs.models.record import Event, Flag, Receipt
from trials.runs.models.run import Run, RunState, ScenarioVersion
from trials.runs.models.trial import Trial

__all__ = [
    "Checkpoint",
    "Endpoint",
    "Event",
    "Flag",
    "Opening",
    "Receipt",
    "Run",
    "RunState",
    "SavedHarness",
    "ScenarioVersion",
    "Trial",
]
