"""Intervals and rates. No Django."""
