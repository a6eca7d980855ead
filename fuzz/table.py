"""Every target by its name. Django must be set up first."""

from fuzz import documents, evidence, open_hosts, queries, replays, sink, streams, tasks, transcripts, uploads

_MODULES = (sink, streams, evidence, transcripts, documents, tasks, queries, replays, uploads, open_hosts)

TARGETS = {name: target for module in _MODULES for name, target in module.TARGETS.items()}
