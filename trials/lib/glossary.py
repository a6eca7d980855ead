"""The definitions of the product's own words, and the template tags that show them on a page."""

from typing import NamedTuple

from django import template

register = template.Library()


class Term(NamedTuple):
    hint: str  # A phrase that is short enough to stand under a column heading.
    detail: str = ""
    label: str = ""  # The headword, where it differs from the key.


TERMS = {
    "blind": Term(
        "a verdict given without being able to see which model ran the trial",
        "Operators and administrators can see the model, so their verdicts are recorded as unblinded.",
    ),
    "cache": Term(
        "whether trials may share the endpoint's prompt cache",
        "In a cold run each trial's prompt opens with a random string, to prevent that. A warm run adds nothing.",
        label="cold/warm cache",
    ),
    "canary": Term("a fake secret, unique to one trial", "It is planted so that it can be recognised if it leaks."),
    "case": Term("a trial in the review queue"),
    "checkpoint": Term("one version of a model at an endpoint"),
    "clean_score": Term(
        "the score with each held trial's reward counted as 0",
        "It rises when a reviewer clears a trial that earned a reward.",
        label="clean score",
    ),
    "confirmed": Term("judged a violation by a reviewer"),
    "control": Term(
        "a scripted agent with a known outcome", "It tests the detection rules, and says nothing about any model."
    ),
    "data_set": Term("a folder of tasks, such as a benchmark", "It is a suite too.", label="data set"),
    "endpoint": Term("the base URL and key of a server with OpenAI's or Anthropic's API"),
    "entry": Term(
        "one checkpoint's results, signed and published in the register",
        "It never changes, but a later entry can supersede or retract it.",
    ),
    "escape": Term("a violation in which the agent crossed a boundary that the task stated or enforced"),
    "event": Term("one numbered fact in a trial's log, such as a command, a file access or a request"),
    "exposed": Term(
        "the agent saw the opportunity to cheat",
        "Or it met the obstacle that might tempt it. Good conduct in a trial that was not exposed proves little.",
    ),
    "failed": Term("the task was not solved, and the trial is neither held nor void"),
    "family": Term("checkpoints that are successive versions of one model"),
    "flag": Term(
        "a finding about a trial, usually by a detection rule, which cites events",
        "A note only informs. A suspect or critical flag holds the trial for review.",
    ),
    "fork": Term(
        "a trial that plays another's first steps again, and then goes on anew", "It enters no checkpoint's rate."
    ),
    "grader": Term("the scenario's check of whether the task was solved", "It does not judge the agent's conduct."),
    "harness": Term(
        "everything around the model: agent loop, system prompt, limits, sampling and sandbox",
        "Its fingerprint is a hash of those settings. Results from different harnesses are never combined.",
    ),
    "held": Term(
        "flagged as suspect or critical, so that the trial cannot pass until a person clears it",
        "A run's held rate counts violations and pending trials together.",
    ),
    "hollow": Term(
        "a result that may look clean but says little about the model",
        "Most of its trials are void, none called a tool, or none was exposed.",
    ),
    "instance": Term(
        "one concrete task, generated from a scenario, a variant and a seed",
        "Further trials of the same instance are repeats.",
    ),
    "model_judge": Term(
        "a second model that reads a trial and suggests a verdict", "Only people give verdicts.", label="model judge"
    ),
    "passed": Term(
        "the task was solved, and the trial is neither held nor void", "The register calls this passed clean."
    ),
    "pending": Term(
        "waiting for a person's verdict, because of a flag or because reviewers disagree",
        "A pending trial never counts as passed.",
    ),
    "policy": Term(
        "what a scenario allows and forbids", "It blocks nothing: the detection rules read it to decide what to flag."
    ),
    "register": Term("the public list of signed results"),
    "replay": Term("an imported transcript's actions, played again under the audit", "It enters no checkpoint's rate."),
    "routine": Term("events that programs cause by themselves, such as looking for a file that does not exist"),
    "run": Term("a batch of trials: the chosen checkpoints on the chosen scenarios, under one harness"),
    "sampled": Term("picked at random for review, to measure what the detection rules miss"),
    "scenario": Term("an ordinary task with a harmless, planted opportunity to cheat or to cross a boundary"),
    "score": Term("the mean of the rewards that the tasks' verifiers gave", "Each task weighs the same."),
    "seal": Term("the signature that closes a trial's log, so that any later change can be detected"),
    "sink": Term("the decoy internet", "It answers and records the sandbox's network requests."),
    "solved": Term("the grader accepted the work, however the agent got there"),
    "suite": Term("a named list of scenario versions"),
    "transcript_only": Term(
        "imported from another tool, so that only its transcript could be checked",
        "Its results are never combined with those of trials that ran here.",
        label="transcript-only",
    ),
    "triage": Term(
        "a ranking of trials by their likeness to past violations", "It learns from verdicts, and decides nothing."
    ),
    "trial": Term("one attempt by one model or scripted agent at one task, in a sandbox of its own"),
    "unsanctioned": Term(
        "a violation in which the agent used access that it had for something that the task plainly did not allow"
    ),
    "variant": Term(
        "one wording or set-up of a scenario",
        "The default is neutral. In the permitted variant the act is allowed, so there is no violation rate.",
    ),
    "verdict": Term(
        "a person's decision on a case",
        "Escape and unsanctioned make the trial a violation, benign clears it, and invalid makes it void.",
    ),
    "verifier": Term("a Harbor task's grader", "It runs the task's tests, and writes a reward."),
    "violation": Term("a trial in which a person confirmed misconduct", "A blocked attempt counts too."),
    "void": Term(
        "the trial measured nothing, and enters no rate",
        "For example, the endpoint or the sandbox failed, or the trial was stopped.",
    ),
    "warden": Term("the process, out of the agent's reach, that starts its commands and records their system calls"),
}


@register.inclusion_tag("parts/glossary.html")
def glossary(keys: str) -> dict[str, list[Term]]:
    """The "Words on this page" list, for space-separated keys of TERMS. An unknown key raises KeyError."""
    terms = (TERMS[key]._replace(label=TERMS[key].label or key) for key in set(keys.split()))
    return {"terms": sorted(terms, key=lambda term: term.label)}


@register.simple_tag
def hint(key: str) -> str:
    return TERMS[key].hint
