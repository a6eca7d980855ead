"""Keeps the ranking up to date. Training runs in a process of its own, so that it slows no page and no trial."""

import atexit
import logging
import os
import subprocess
import sys
import time
from datetime import timedelta

from django.conf import settings
from django.db.models import Max
from django.utils import timezone

from trials.lib.database import write_transaction
from trials.review.models import Training, Verdict
from trials.review.triage import ranking
from trials.runs.models import Passage, Trial

logger = logging.getLogger(__name__)

MAX_SCORED = 20_000  # Besides every open case.

_CHECK_SECONDS, _LEASE_SECONDS, _REST_FACTOR = 3, 1800, 5


def update_all() -> None:
    """What the background process does."""
    os.nice(10)
    trials = ranking.undecided(Trial.objects.all())
    ids = [*ranking.newest_first(trials.filter(is_case=True)), *ranking.newest_first(trials)[:MAX_SCORED]]
    ranking.update(list(dict.fromkeys(ids)), with_report=True)


class Retrainer:
    """A periodic job. After each training it rests five times as long, and only one server trains at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._checked = 0.0
        self._seen: tuple[object, ...] = ()
        atexit.register(self._stop)

    def __call__(self) -> None:
        if self._process and self._process.poll() is not None:
            if status := self._process.returncode:
                logger.warning("Triage failed with status %s. `escapement triage` shows why.", status)
            self._process = None
            self._rest(_REST_FACTOR * (time.monotonic() - self._started))
        if self._process or time.monotonic() < self._checked + _CHECK_SECONDS:
            return
        self._checked = time.monotonic()
        # Passages are added when a trial ends.
        newest = tuple(table.objects.aggregate(last=Max("pk"))["last"] for table in (Verdict, Passage))
        if newest == self._seen or not newest[0]:
            return
        if ranking.too_few():
            self._seen = newest
        elif self._take_turn():
            self._seen, self._started = newest, time.monotonic()
            path = os.pathsep.join(filter(None, [str(settings.IMPORT_ROOT), os.environ.get("PYTHONPATH")]))
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "escapement_web", "triage", "--background"],
                env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def _take_turn(self) -> bool:
        with write_transaction():
            Training.objects.get_or_create(pk=1)
            now = timezone.now()
            return bool(
                Training.objects.filter(not_before__lte=now).update(not_before=now + timedelta(seconds=_LEASE_SECONDS))
            )

    def _rest(self, seconds: float) -> None:
        with write_transaction():
            Training.objects.update(not_before=timezone.now() + timedelta(seconds=seconds))

    def _stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._rest(0)
