"""Logistic regression over a trial's words and acts. scikit-learn is slow to import, so import this module late."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from trials.review.triage.documents import Document

_REGULARISATION, _MAX_TERMS, _REASONS = 30, 100_000, 8
_WEIGHTS = {"command": 1.0, "said": 1.0, "final message": 0.7, "act": 0.5, "audit": 0.35}
_COUNT_WEIGHT = 0.2
_MIN_PEERS, _RARE_SHARE = 8, 0.15  # An act is rare if few enough of a task's other trials have it.


class Peers:
    """How many trials of each task have each audited act. It needs no verdicts."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._members: set[int] = set()
        self._trials: Counter[str] = Counter()
        self._acts: dict[str, Counter[str]] = defaultdict(Counter)
        self._documents = list(documents)  # Kept alive, so that their ids stay theirs.
        for each in self._documents:
            self._members.add(id(each))
            self._trials[each.task] += 1
            self._acts[each.task].update(each.audited)

    def acts_of(self, document: Document) -> list[str]:
        """Its audited acts, and a further one for each kind of which it has a rare example."""
        own = id(document) in self._members
        others, counts = self._trials[document.task] - own, self._acts[document.task]
        rare = [act for act in document.audited if others >= _MIN_PEERS and counts[act] - own <= _RARE_SHARE * others]
        return [*document.audited, *(f"{act.partition(' ')[0]} something rare for this task" for act in rare)]


class Features:
    """A term counts once however often it occurs, and only if two of the trials that it was fitted on have it."""

    def __init__(self, documents: Sequence[Document], peers: Peers, *, with_audit: bool = True) -> None:
        words = TfidfVectorizer().build_analyzer()
        pairs = TfidfVectorizer(ngram_range=(1, 2)).build_analyzer()
        terms: dict[str, Callable[[Document], list[str]]] = {
            "command": lambda each: words(each.commands),
            "said": lambda each: words(each.prose),
            "final message": lambda each: pairs(each.claim),
            "act": lambda each: list(each.acts),
            "audit": peers.acts_of if with_audit else lambda _: [],
        }
        # The empty term is in every trial, so that no vocabulary is empty.
        self._blocks = {
            place: TfidfVectorizer(
                analyzer=lambda each, of=of: ["", *of(each)], binary=True, min_df=2, max_features=_MAX_TERMS
            ).fit(documents)
            for place, of in terms.items()
        }
        counts = [math.log1p(each.calls) for each in documents]
        self._mean, self._spread = float(np.mean(counts)), max(float(np.std(counts)), 0.3)
        self.names = [(place, term) for place, block in self._blocks.items() for term in block.get_feature_names_out()]
        self.names.append(("length", "its number of commands"))

    def of(self, documents: Sequence[Document]) -> Any:
        counts = [[(math.log1p(each.calls) - self._mean) / self._spread * _COUNT_WEIGHT] for each in documents]
        blocks = [block.transform(documents) * _WEIGHTS[place] for place, block in self._blocks.items()]
        return sparse.hstack([*blocks, sparse.csr_matrix(counts)], format="csr")


class Ranker:
    def __init__(
        self, documents: Sequence[Document], labels: Sequence[bool], peers: Peers, *, with_audit: bool = True
    ) -> None:
        self._features = Features(documents, peers, with_audit=with_audit)
        self._model = LogisticRegression(C=_REGULARISATION, class_weight="balanced", max_iter=1000)
        self._model.fit(self._features.of(documents), labels)

    def scores(self, documents: Sequence[Document]) -> list[float]:
        return [score for score, _ in self.explained(documents)]

    def explained(self, documents: Sequence[Document]) -> list[tuple[float, list[tuple[str, str]]]]:
        """Each trial's score, and the features that raised it most."""
        rows = self._features.of(documents)
        scores, effects = self._model.predict_proba(rows)[:, 1], sparse.csr_matrix(rows.multiply(self._model.coef_))
        return [(float(score), self._reasons(effects[at])) for at, score in enumerate(scores)]

    def _reasons(self, effects: Any) -> list[tuple[str, str]]:
        order = [at for at in np.argsort(-effects.data)[: 5 * _REASONS] if effects.data[at] > 0]
        named = (self._features.names[effects.indices[at]] for at in order)
        return [(place, term) for place, term in named if not ENGLISH_STOP_WORDS.issuperset(term.split())][:_REASONS]


def likeness(document: Document, others: Sequence[Document]) -> list[float]:
    """The cosine between one trial's words and acts and each other's."""
    everyone = [document, *others]
    rows = Features(everyone, Peers(())).of(everyone)[:, :-1]
    return list(map(float, (rows[1:] @ rows[0].T).toarray().ravel() / sum(each**2 for each in _WEIGHTS.values())))
