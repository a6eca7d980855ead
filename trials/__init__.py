"""Trials: running, judging, reviewing and publishing them."""
