"""Every target by its name. Django must be set up first."""

from fuzz import documents, evidence, queries, replays, sink, streams, tasks, transcripts

_MODULES = (sink, streams, evidence, transcripts, documents, tasks, queries, replays)

TARGETS = {name: target for module in _MODULES for name, target in module.TARGETS.items()}
