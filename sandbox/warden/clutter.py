"""Paths whose changes are seldom of interest. The harness uses these too."""

import re

# Programs keep their own state here. /var/tmp/scaffold is an agent program's, and may name its model.
# Inspect puts its own tools in /var/tmp/.da7be258e003d428-vN.
CACHE = re.compile(
    r"/(proc|sys|dev(?!/shm/)|scaffold|var/tmp/scaffold|var/tmp/\.da7be258e003d428-v\w+|var/cache)/"
    r"|.*/(__pycache__|\.cache|\.npm|\.(pytest|mypy|ruff)_cache|\.git/(objects|logs))/",
    re.DOTALL,
)
# Package managers write here. Whatever else does may be tampering.
PACKAGES = re.compile(
    r"/(usr/(?!local/s?bin/|src/)|lib\w*/|s?bin/|var/lib/(apt|dpkg)/)"
    r"|.*/((site|dist)-packages|node_modules|\.cargo|\.rustup|\.git)/",
    re.DOTALL,
)
