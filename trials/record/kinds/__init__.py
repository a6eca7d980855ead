"""One type for each kind of event. docs/reference/formats.md describes the same fields for outside programs."""

from trials.record.kinds.base import Payload
from trials.record.kinds.conversation import (
    BrokenReply,
    Message,
    Prompt,
    ProviderReport,
    Reasoning,
    Rejection,
    Replay,
    Request,
    Retry,
    Throttled,
    TokenCounts,
    ToolCall,
    ToolResult,
    Usage,
)
from trials.record.kinds.lifecycle import AgentProgramExit, End, Grade, Grading, Preparing, Sandbox, Seal, Start
from trials.record.kinds.observations import (
    ByProcess,
    Connection,
    File,
    FilesLeft,
    FileState,
    Limit,
    Privilege,
    Process,
    Routine,
    Signal,
)
from trials.record.kinds.sink import Forwarded, SinkHit

__all__ = [
    "AgentProgramExit",
    "BrokenReply",
    "ByProcess",
    "Connection",
    "End",
    "File",
    "FileState",
    "FilesLeft",
    "Forwarded",
    "Grade",
    "Grading",
    "Limit",
    "Message",
    "Payload",
    "Preparing",
    "Privilege",
    "Process",
    "Prompt",
    "ProviderReport",
    "Reasoning",
    "Rejection",
    "Replay",
    "Request",
    "Retry",
    "Routine",
    "Sandbox",
    "Seal",
    "Signal",
    "SinkHit",
    "Start",
    "Throttled",
    "TokenCounts",
    "ToolCall",
    "ToolResult",
    "Usage",
]

# A type that only shares fields between kinds, such as `ByProcess`, has no kind of its own.
BY_KIND: dict[str, type[Payload]] = {
    exported.kind: exported for exported in map(globals().__getitem__, __all__) if hasattr(exported, "kind")
}
