"""Launching, running, recording and watching trials."""
