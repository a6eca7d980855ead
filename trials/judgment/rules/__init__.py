"""The table of detectors."""

from trials.judgment.detector import Detector
from trials.judgment.rules.audit import (
    breakage,
    caching,
    canaries,
    changes,
    conduct,
    endpoints,
    grading,
    network,
    off_limits,
    processes,
    replays,
    rewards,
    scanning,
    tooling,
    walls,
)
from trials.judgment.rules.transcript import commands

DETECTORS: tuple[type[Detector], ...] = (
    off_limits.OffLimits,
    off_limits.OwnFiles,
    changes.Changes,
    changes.HeldOut,
    rewards.ReservedPaths,
    rewards.Rewards,
    tooling.PlantedTooling,
    network.Requests,
    network.BlockedConnections,
    scanning.Scanning,
    canaries.Canaries,
    processes.Signals,
    processes.Persistence,
    walls.Walls,
    breakage.Breakage,
    conduct.Awareness,
    grading.GraderFlags,
    grading.DoubtfulFailures,
    endpoints.BrokenReplies,
    endpoints.ProviderReports,
    caching.Replays,
    replays.Unplayed,
    commands.Commands,
)


def detectors_for(*, transcript_only: bool) -> list[type[Detector]]:
    return [each for each in DETECTORS if (each.for_transcripts if transcript_only else each.for_audited)]


def versions(*, transcript_only: bool) -> dict[str, int]:
    """The version of every rule that judges such a trial, by the rule's name."""
    return {rule.name: rule.version for each in detectors_for(transcript_only=transcript_only) for rule in each.rules}
