"""Audits an agent from Python. See docs/guides/python.md.

This package runs in other people's processes. So it imports neither Django nor Escapement's other packages, and trials
run in a helper process.
"""

from escapement._audit import Audit, audit
from escapement._client import Client
from escapement._errors import ApiError, Error, TrialEnded
from escapement._records import Done, Event, Flag, Record, Result, Run
from escapement._rules import Rule, rule
from escapement._trial import AsyncTrial, Trial

__version__ = "0.2.0"

__all__ = [
    "ApiError",
    "AsyncTrial",
    "Audit",
    "Client",
    "Done",
    "Error",
    "Event",
    "Flag",
    "Record",
    "Result",
    "Rule",
    "Run",
    "Trial",
    "TrialEnded",
    "audit",
    "rule",
]
