"""Trials in other tools' formats. No Django."""
