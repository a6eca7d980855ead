"""Finds trials by a query. docs/guides/search.md describes the language."""
