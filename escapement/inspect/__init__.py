"""The `escapement` sandbox for Inspect AI, which loads this package by its entry point. See docs/guides/inspect.md."""

from escapement.inspect._sandbox import EscapementSandbox
from escapement.inspect._scorer import unless_held

__all__ = ["EscapementSandbox", "unless_held"]
