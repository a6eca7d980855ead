"""Forks and replays: trials that play recorded actions again."""
