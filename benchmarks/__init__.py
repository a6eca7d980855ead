"""Measures what the product costs. docs/performance.md has the figures, and what each one means."""
