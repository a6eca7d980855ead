"""Fuzz targets for every parser that the project has of its own. `python -m fuzz` runs them under Atheris."""
