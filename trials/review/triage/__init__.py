"""Ranks trials by how like past violations they are. docs/detection.md has the method and its figures."""
