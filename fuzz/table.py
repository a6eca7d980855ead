"""Every target by its name. Django must be set up first."""

from fuzz import documents, evidence, sink, streams, transcripts

TARGETS = {**sink.TARGETS, **streams.TARGETS, **evidence.TARGETS, **transcripts.TARGETS, **documents.TARGETS}
