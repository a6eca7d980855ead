"""Rules, canary search and the outcome function. No Django."""
