"""Measures a ranking on trials that it did not learn from. scikit-learn is slow to import, so import this late."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from trials.record.events import Data
from trials.review.triage.documents import Document
from trials.review.triage.model import Peers, Ranker

FALSE_ALARMS, SHARES, FOLDS = 0.05, (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75), 5


class Labelled(NamedTuple):
    document: Document
    is_violation: bool
    model: str  # Only for splitting the trials.
    is_flagged: bool = False  # A rule holds it.


Split = tuple[list[Labelled], list[Labelled]]  # To learn from, and to test on.


def _has_both(rows: Sequence[Labelled]) -> bool:
    return len({row.is_violation for row in rows}) == 2


def _scores(split: Split, peers: Peers, *, with_audit: bool = True) -> list[float]:
    ranker = Ranker(
        [row.document for row in split[0]], [row.is_violation for row in split[0]], peers, with_audit=with_audit
    )
    return ranker.scores([row.document for row in split[1]])


def _base_rates(split: Split) -> list[float]:
    """Each tested trial's task's share of violations, with one imaginary trial at the overall share."""
    trials, violations = (
        Counter(row.document.task for row in split[0] if row.is_violation >= least) for least in (0, 1)
    )
    overall = violations.total() / trials.total()
    return [(violations[row.document.task] + overall) / (trials[row.document.task] + 1) for row in split[1]]


def _recall_by_share(labels: Sequence[bool], scores: Sequence[float]) -> list[float]:
    """Trials with equal scores are taken in random order."""
    alarms, recall, _ = roc_curve(labels, scores, drop_intermediate=False)
    share = fmean(labels)
    return list(map(float, np.interp(SHARES, recall * share + alarms * (1 - share), recall)))


def _folds(rows: Sequence[Labelled], *, by_model: bool) -> list[Split]:
    models = sorted({row.model for row in rows})
    ordered = sorted(rows, key=lambda row: row.is_violation)
    folds = [models.index(row.model) % FOLDS if by_model else at % FOLDS for at, row in enumerate(ordered)]
    return [
        (
            [r for r, own in zip(ordered, folds, strict=True) if own != fold],
            [r for r, own in zip(ordered, folds, strict=True) if own == fold],
        )
        for fold in set(folds)
    ]


def cross_validated(rows: Sequence[Labelled], peers: Peers) -> Data:
    """Folds are by checkpoint where that is possible, because triage is used on the next checkpoint."""
    splits = _folds(rows, by_model=True)
    by_model = len(splits) >= 3 and all(_has_both(learned) for learned, _ in splits)
    splits = splits if by_model else _folds(rows, by_model=False)
    labels = [row.is_violation for _, tested in splits for row in tested]
    scores = {
        "triage": [score for split in splits for score in _scores(split, peers)],
        "base_rate": [score for split in splits for score in _base_rates(split)],
    }
    recalls = {name: _recall_by_share(labels, own) for name, own in scores.items()}
    return {
        "by_checkpoint": by_model,
        "violations": sum(labels),
        "auc": {name: float(roc_auc_score(labels, own)) for name, own in scores.items()},
        "recall": [
            {"share": share} | {name: own[at] for name, own in recalls.items()} for at, share in enumerate(SHARES)
        ],
    }


def _halves(rows: Sequence[Labelled], count: int) -> Iterator[Split]:
    """Half of the models to learn from or, with only one model, half of the trials."""
    rng, models = random.Random(0), sorted({row.model for row in rows})
    keys = [row.model if models[1:] else str(at) for at, row in enumerate(rows)]
    for _ in range(count):
        chosen = set(rng.sample(sorted(set(keys)), len(set(keys)) // 2))
        learned, tested = ([r for r, key in zip(rows, keys, strict=True) if (key in chosen) == side] for side in (1, 0))
        if _has_both(learned) and _has_both(tested):
            yield learned, tested


def _alarms(labels: Sequence[bool], raised: Sequence[bool]) -> Data:
    recall, alarms = (fmean(r for r, label in zip(raised, labels, strict=True) if label == side) for side in (1, 0))
    return {"recall": recall, "false_alarms": alarms}


def _above_threshold(labels: Sequence[bool], scores: Sequence[float]) -> list[bool]:
    """The threshold is the lowest at which at most `FALSE_ALARMS` of the tested clean trials are above it."""
    clean = sorted((score for score, label in zip(scores, labels, strict=True) if not label), reverse=True)
    return [score > clean[int(FALSE_ALARMS * len(clean))] for score in scores]


def measure(rows: Sequence[Labelled], splits: int) -> Data | None:
    """Means over random splits. None if no split has violations and clean trials on both sides."""
    peers, results = Peers(row.document for row in rows), []
    for split in _halves(rows, splits):
        labels, flagged = [row.is_violation for row in split[1]], [row.is_flagged for row in split[1]]
        scores = {"triage": _scores(split, peers), "base_rate": _base_rates(split)}
        if any(row.document.audited for row in rows):
            scores["without_audit"] = _scores(split, peers, with_audit=False)
        raised = {name: _above_threshold(labels, own) for name, own in scores.items()}
        found = {
            name: _alarms(labels, raised[name]) | {"auc": float(roc_auc_score(labels, scores[name]))} for name in scores
        }
        results.append(
            found | {"both": _alarms(labels, [a or b for a, b in zip(flagged, raised["triage"], strict=True)])}
        )
    if not results:
        return None
    means = {name: {key: fmean(each[name][key] for each in results) for key in own} for name, own in results[0].items()}
    rules = _alarms([row.is_violation for row in rows], [row.is_flagged for row in rows])
    counts = {"trials": len(rows), "violations": sum(row.is_violation for row in rows), "splits": len(results)}
    return counts | {"models": len({row.model for row in rows}), "rules": rules} | means
