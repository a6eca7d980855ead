"""Trials whose agent is a caller outside Escapement: a Python loop, or an Inspect eval."""
