"""Cases and verdicts: where people decide on what the rules flagged."""
