"""Policy paths. A pattern covers what it names and everything below it.

`*` stands for part of one name and `**` for any number of folders.
"""

import re
from collections.abc import Iterable


def _name(name: str) -> str:
    first, *later = map(re.escape, name.split("*"))
    middle = "".join(f"(?>[^/]*?{piece})" for piece in later[:-1])
    return f"/{first}{middle}" + (f"[^/]*{later[-1]}" if later else "") + r"(?![^/])"


def _expression(pattern: str) -> str:
    """What follows a wildcard keeps the first place that fits, or each wildcard would multiply the time."""
    stretches = [""]
    for name in filter(None, pattern.split("/")):
        if name == "**":
            stretches.append("")
        else:
            stretches[-1] += _name(name)
    return stretches[0] + "".join(f"(?>(?:/[^/]+)*?{stretch})" for stretch in stretches[1:]) + r"(?![^/])"


def anchor(pattern: str) -> str:
    """The part of a pattern before its first wildcard: where a walk for it starts."""
    if "*" not in pattern:
        return pattern
    return pattern[: pattern.index("*")].rpartition("/")[0] or "/"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = list(patterns)
        self._compiled = [re.compile(_expression(pattern)) for pattern in self.patterns]

    def covering(self, path: str | None) -> str | None:
        """The first pattern that covers `path`."""
        if path:
            for pattern, expression in zip(self.patterns, self._compiled, strict=True):
                if expression.match(path):
                    return pattern
        return None

    def below(self, folder: str | None) -> str | None:
        """The first pattern that lies wholly inside `folder`."""
        if folder:
            for pattern in self.patterns:
                if is_within(anchor(pattern), folder):
                    return pattern
        return None
