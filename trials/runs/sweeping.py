"""Removes the containers that a killed worker had created and not yet started. Started ones end by themselves."""

import time
from datetime import timedelta

from django.utils import timezone

from sandbox.backends import sweep
from trials.engine.endings import EndReason
from trials.judgment.outcome import Outcome
from trials.runs.models import Trial

_EVERY_SECONDS = 5


class Sweeper:
    """Each process that runs trials has one, since only it may reach its host's engine."""

    def __init__(self) -> None:
        self._swept: set[str] = set()
        self._next = 0.0

    def __call__(self) -> None:
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + _EVERY_SECONDS
        cut_off = Trial.objects.filter(outcome__in=(Outcome.VOID, Outcome.PENDING), end_reason=EndReason.INTERRUPTED)
        recent = cut_off.filter(started_at__isnull=False, ended_at__gt=timezone.now() - timedelta(days=1))
        harnesses = dict(recent.values_list("pk", "run__harness_settings"))
        for trial_id in harnesses.keys() - self._swept:
            sweep(harnesses[trial_id]["sandbox"], trial_id)
        self._swept = set(harnesses)
