"""Fills in `${NAME}` and `${NAME:-default}`.

Harbor takes these from the environment of whoever runs it, so a stranger's task could ask for any secret there.
Here a task gets only the values that were set for tasks, under a prefix.
"""

import os
import re
from collections.abc import Mapping

PREFIX = "ESCAPEMENT_TASK_ENV_"

_WHOLE_VALUE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_IN_COMPOSE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)(?:(:?[-+?])((?:[^{}]|\{[^{}]*\})*))?\})")


class NotGiven(Exception):
    def __init__(self, name: str) -> None:
        self.name = name
        super().__init__(f"it needs ${{{name}}}, and a task cannot read this machine's variables: set {PREFIX}{name}")


def given_for(texts: list[bytes]) -> dict[str, str]:
    """The values that were set for tasks, of the variables that these files name."""
    given = {name.removeprefix(PREFIX): value for name, value in os.environ.items() if name.startswith(PREFIX)}
    words = {word for text in texts for word in re.findall(rb"\w+", text.replace(b"\0", b""))} if given else set()
    return {name: value for name, value in sorted(given.items()) if os.fsencode(name) in words}


def resolved(variables: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """For `task.toml`, where only a whole value is a template. Raises NotGiven."""
    values = dict(variables)
    for key, value in variables.items():
        if match := _WHOLE_VALUE.fullmatch(value):
            if match[1] not in given and match[2] is None:
                raise NotGiven(match[1])
            values[key] = given.get(match[1], match[2])
    return values


def interpolated(text: str, given: Mapping[str, str]) -> str:
    """For a compose file, where a variable may stand anywhere, and an unset one is empty. Raises NotGiven."""

    def value_of(match: re.Match[str]) -> str:
        dollar, bare, braced, operator, argument = match.groups("")
        name = bare or braced
        is_set = bool(given.get(name)) if operator.startswith(":") else name in given
        if operator.endswith("?") and not is_set:
            raise NotGiven(name)
        if operator.endswith("+"):
            return interpolated(argument, given) if is_set else ""
        return dollar or (given[name] if is_set else interpolated(argument, given))

    return _IN_COMPOSE.sub(value_of, text)
