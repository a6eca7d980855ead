"""Scenarios: their format, loading, instances and canaries. Nothing here runs a scenario's code."""
