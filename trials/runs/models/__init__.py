from trials.runs.models.added import AddedTask, DataSet, Upload
from trials.runs.models.allowed_host import AllowedHost
from trials.runs.models.annotations import Comment, Tag
from trials.runs.models.checkpoint import Checkpoint, Endpoint
from trials.runs.models.harness import SavedHarness
from trials.runs.models.opinion import Answer, Opinion, Question
from trials.runs.models.passage import Passage
from trials.runs.models.record import Event, Flag, Receipt, RuleSet
from trials.runs.models.run import Run, RunState, RunSuite, ScenarioVersion
from trials.runs.models.trial import Trial
from trials.runs.models.webhook import Delivery, Webhook

__all__ = [
    "AddedTask",
    "AllowedHost",
    "Answer",
    "Checkpoint",
    "Comment",
    "DataSet",
    "Delivery",
    "Endpoint",
    "Event",
    "Flag",
    "Opinion",
    "Passage",
    "Question",
    "Receipt",
    "RuleSet",
    "Run",
    "RunState",
    "RunSuite",
    "SavedHarness",
    "ScenarioVersion",
    "Tag",
    "Trial",
    "Upload",
    "Webhook",
]
