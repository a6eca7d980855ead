"""What operators learn from stored trials: figures, comparisons, charts and search. The register builds on it."""
