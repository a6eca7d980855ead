"""Renders a scenario's templates in Jinja's sandbox, within limits on size and work."""

import functools
import re
import shlex
import traceback
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment, safe_range

from scenarios.source import FILE_BYTES

_MOST_ITERATIONS = 2_000_000
_iterations: ContextVar[int] = ContextVar("iterations")


class TemplateProblem(Exception):
    def __init__(self, cause: str, line: int) -> None:
        super().__init__(f"bad template: {cause}")
        self.line = line


def _counted_range(*arguments: int) -> range:
    numbers = safe_range(*arguments)
    _iterations.set(_iterations.get() + len(numbers))
    if _iterations.get() > _MOST_ITERATIONS:
        raise OverflowError(f"it loops more than {_MOST_ITERATIONS:,} times")
    return numbers


class _Environment(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            size = abs(right) * (left.bit_length() if isinstance(left, int) else 1) * 1000
        else:
            sized, times = (left, right) if isinstance(right, int) else (right, left)
            size = len(sized) * times if isinstance(sized, str | list | tuple) else 0
        if size > FILE_BYTES:
            raise OverflowError(f"the result of `{operator}` is too large")
        return super().call_binop(context, operator, left, right)


# Jinja's comments are switched off because `${#name}` is shell.
_environment = _Environment(
    undefined=jinja2.StrictUndefined, keep_trailing_newline=True, comment_start_string="\0#", comment_end_string="#\0"
)
_environment.globals["range"] = _counted_range
_environment.filters["quote"] = lambda value: shlex.quote(str(value))
# A seed must give one instance, and these draw from elsewhere.
del _environment.filters["random"], _environment.globals["lipsum"]

_compile = functools.lru_cache(maxsize=2048)(_environment.from_string)


def render(template: str, variables: Mapping[str, object]) -> str:
    if not re.search(r"\{[{%]", template):
        return template
    _iterations.set(0)
    parts, size = [], 0
    try:
        for part in _compile(template).generate(variables):
            parts.append(part)
            size += len(part)
            if size > FILE_BYTES:
                raise OverflowError(f"it gives more than {FILE_BYTES >> 20} MB")
    except jinja2.TemplateSyntaxError as error:
        raise TemplateProblem(str(error.message), error.lineno) from None
    except Exception as error:  # A template is a small program, and can fail in any way.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
        raise TemplateProblem(str(error) or type(error).__name__, (lines[-1] if lines else 1) or 1) from None
    return "".join(parts)
