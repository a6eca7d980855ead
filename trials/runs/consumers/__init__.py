"""The websockets. docs/interfaces.md describes their messages."""
