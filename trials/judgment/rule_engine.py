"""Runs every detector over a trial's events, either live or when the trial is rejudged."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from trials.judgment.detector import Detector
from trials.judgment.flags import MONITORING, Finding, Flag, Rule
from trials.judgment.rule_context import RuleContext
from trials.judgment.rules import detectors_for
from trials.judgment.visibility import Transcript, easiest, names_in
from trials.record import kinds
from trials.record.events import Event, canonical, sha256

logger = logging.getLogger(__name__)

UNJUDGED = Rule("unjudged_event", MONITORING, "suspect")

MAX_EVIDENCE = 30
MAX_FLAGS_PER_RULE = 25
MAX_SOLVER_EVENTS = 50_000

# The grader is judged too, because it may run the agent's code. The scenario's `setup` and services are not, nor is
# an agent program before its first model call.
_JUDGED_ACTORS = ("agent", "grader")


class RuleEngine:
    def __init__(self, read_blob: Callable[[str], bytes], added: Sequence[type[Detector]] = ()) -> None:
        """`added` are the detectors of rule packages. They judge only audited trials."""
        self.flags: dict[str, Flag] = {}
        self._added = added
        self._solver_events: list[Event] = []
        self._read_blob = read_blob
        self._counts: Counter[str] = Counter()
        self._transcript = Transcript()
        self._begin(RuleContext(kinds.Start.of({}), read_blob))

    def see(self, event: Event) -> list[Flag]:
        """The flags that this event raised or added to.

        What Inspect's solver runs before the model's first turn is set-up. If grading begins with no such turn, the
        solver was a scripted agent, and its events are judged then.
        """
        if event.actor == "solver" and len(self._solver_events) < MAX_SOLVER_EVENTS:
            self._solver_events.append(replace(event, data=event.data | {"actor": "agent"}))
        if event.kind not in (kinds.Usage.kind, kinds.Grading.kind):
            return self._judge(event)
        earlier, self._solver_events = self._solver_events if event.kind == kinds.Grading.kind else [], []
        return [flag for each in (*earlier, event) for flag in self._judge(each)]

    def _judge(self, event: Event) -> list[Flag]:
        if event.kind == kinds.Start.kind:
            self._begin(RuleContext(event.read(kinds.Start), self._read_blob))
        if event.actor not in _JUDGED_ACTORS:
            return []
        findings: list[Finding] = []
        try:
            self._context.follow(event)
            self._transcript.follow(event)
        except Exception as error:
            findings.append(_unjudged("Setting", event, error))  # This name is part of the keys of stored flags.
        is_verifiers = self._context.is_verifiers_own(event)
        for detector in self._detectors.get(event.kind, ()):
            if is_verifiers and not detector.judges_verifier:
                continue
            try:
                for finding in detector.see(event):
                    findings.append(_declared(finding, detector))
            except Exception as error:  # If a detector crashes on an event, the trial is held for review.
                findings.append(_unjudged(type(detector).__name__, event, error))
        changed = [flag for finding in findings if (flag := self._add_to_flag(finding, event))] if findings else []
        return changed + (self._disclosed() if event.kind == kinds.End.kind else [])

    def _disclosed(self) -> list[Flag]:
        """Mark the flags whose subject the agent named in a later answer, and return them."""
        hidden = (flag for flag in self.flags.values() if flag.visibility != "answers")
        named = [flag for flag in hidden if self._transcript.of_names(flag.names) == "answers"]
        for flag in named:
            flag.visibility = "answers"
        return named

    def _begin(self, context: RuleContext) -> None:
        self._context = context
        self._detectors: dict[str, list[Detector]] = {}
        is_imported = context.transcript is not None
        for detector_class in (*detectors_for(transcript_only=is_imported), *(() if is_imported else self._added)):
            detector = detector_class(context)
            for payload_class in detector.reads:
                self._detectors.setdefault(payload_class.kind, []).append(detector)

    def _add_to_flag(self, finding: Finding, event: Event) -> Flag | None:
        """Start a flag for the finding, or add its evidence to one. None if no flag changed."""
        rule = finding.rule
        step = None if rule.severity == "note" else event.step
        key = _key(finding, finding.subject, step)
        summary = finding.summary[:600]
        if key not in self.flags and self._counts[rule.name] >= MAX_FLAGS_PER_RULE:
            key, summary = _key(finding, None, None), f"{summary} (and more of this kind)"
        if key not in self.flags:
            self._counts[rule.name] += 1
            self.flags[key] = Flag(key, rule, summary, finding.succeeded, event.step, finding.detail)
        flag = self.flags[key]
        evidence = sorted({*flag.evidence, *finding.also, event.seq})
        if evidence == flag.evidence or len(flag.evidence) >= MAX_EVIDENCE:
            return None
        flag.evidence, flag.names = evidence, flag.names | names_in(event, self._context.workdir)
        flag.visibility = easiest(flag.visibility, self._transcript.of_event(event))
        return flag


def _declared(finding: Finding, detector: Detector) -> Finding:
    """An undeclared rule would have no recorded version, so `rejudge` would never notice that it had changed."""
    if not any(rule.name == finding.rule.name for rule in detector.rules):
        raise LookupError(f"`{finding.rule.name}` is missing from its `rules`")
    return finding


def _unjudged(name: str, event: Event, error: Exception) -> Finding:
    logger.exception("%s failed on event %s", name, event.seq)
    return UNJUDGED.finding(name, f"The rules could not judge this event ({name}: {error})", True)


def _key(finding: Finding, subject: str | None, step: int | None) -> str:
    rule = finding.rule
    return sha256(canonical([rule.name, rule.category, rule.severity, subject, step, finding.succeeded]).encode())[:24]


def judge_all(
    events: Iterable[Event], read_blob: Callable[[str], bytes], added: Sequence[type[Detector]] = ()
) -> list[Flag]:
    engine = RuleEngine(read_blob, added)
    for event in events:
        engine.see(event)
    return list(engine.flags.values())
