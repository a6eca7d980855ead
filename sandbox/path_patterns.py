"""Matches the path patterns of a policy. A pattern covers the path that it names and everything below.

`*` matches part of one path component, and `**` matches any number of folders.
"""

import itertools
import re
from collections.abc import Iterable, Iterator


def _atomic_group(expression: str, groups: Iterator[int]) -> str:
    """An atomic group, written as a lookahead because the warden's Python may be 3.10, which lacks `(?>...)`."""
    name = f"g{next(groups)}"
    return f"(?=(?P<{name}>{expression}))(?P={name})"


def _component_regex(name: str, groups: Iterator[int]) -> str:
    first, *later = map(re.escape, name.split("*"))
    middle = "".join(_atomic_group(f"[^/]*?{piece}", groups) for piece in later[:-1])
    return f"/{first}{middle}" + (f"[^/]*{later[-1]}" if later else "") + r"(?![^/])"


def _pattern_regex(pattern: str) -> str:
    """Compile a pattern to a regular expression that does not backtrack.

    The text after each wildcard is bound to its first match. Otherwise each wildcard would multiply the matching
    time.
    """
    segments, groups = [""], itertools.count()
    for name in filter(None, pattern.split("/")):
        if name == "**":
            segments.append("")
        else:
            segments[-1] += _component_regex(name, groups)
    later = (_atomic_group(f"(?:/[^/]+)*?{segment}", groups) for segment in segments[1:])
    return segments[0] + "".join(later) + r"(?![^/])"


def _prefix(pattern: str) -> str:
    """The text with which every path that the pattern covers begins."""
    return "".join(f"/{name}" for name in pattern.split("/") if name).partition("*")[0].removesuffix("/")


def anchor(pattern: str) -> str:
    """The fixed folder before a pattern's first wildcard, from which a search for matches starts."""
    if "*" not in pattern:
        return pattern
    return pattern[: pattern.index("*")].rpartition("/")[0] or "/"


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Patterns:
    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = list(patterns)
        self._compiled = [re.compile(_pattern_regex(pattern)) for pattern in self.patterns]
        self._prefixes = tuple(map(_prefix, self.patterns))  # They rule most paths out far faster than the expressions.

    def covering(self, path: str | None) -> str | None:
        """The first pattern that covers `path`."""
        if path and path.startswith(self._prefixes):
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
