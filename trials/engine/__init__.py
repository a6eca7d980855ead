"""One trial from start to end: its events, its agent loop and its grading. No Django."""
