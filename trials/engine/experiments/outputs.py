"""Compares a replayed action's output with the recorded one, which its tool may have wrapped."""

import re

from trials.engine.endpoints.base import parse_arguments
from trials.record import kinds

_STREAMS = ("stdout", "stderr", "output")
_STATUSES = ("returncode", "return_code", "exit_code")
# The lines that tools put around an output.
_WRAPPING = re.compile(
    r"</?(output|returncode)>.*|(Exit code|Wall time|Chunk ID|Original token count|Total output lines):? [\w. ]+"
    r"|Output:|Process exited with code \d+|\[(exit status \d+|no output)\]"
    r"|OBSERVATION:|bash-\$|\((Open file|Current directory): .*"
    r"|\[(The command completed|Command finished|Current working directory|Python interpreter)\b.*\]"
    r"|\(Bash completed with no output\)|Your command ran successfully and did not produce any output\."
)
_NUMBERED = re.compile(r"^ *\d+(?:\t|\u2192|:)(.*)", re.MULTILINE)


def _lines(text: str) -> list[str]:
    """Sorted, because most tools keep standard output and standard error apart."""
    return sorted(line for line in map(str.strip, text.splitlines()) if line and not _WRAPPING.fullmatch(line))


def agree(kind: str, played: kinds.ToolResult, recorded: kinds.ToolResult) -> bool:
    """`kind` is that of the `Action`. Only a shell's output can be compared whole."""
    if kind == "read" and (shown := _NUMBERED.findall(recorded.output)):
        return set(_lines("\n".join(shown))) <= set(_lines(played.output))
    if kind != "shell":
        return played.exit_code == 0 or bool(
            recorded.exit_code or re.match(r"\W*(tool_use_)?error", recorded.output.lower())
        )
    if recorded.exit_code not in (None, played.exit_code):
        return False
    if _lines(played.output) == _lines(recorded.output):
        return True
    wrapped = parse_arguments(recorded.output) or {}
    streams = [text for name in _STREAMS if isinstance(text := wrapped.get(name), str)]
    is_same_status = all(wrapped.get(name) in (None, played.exit_code) for name in _STATUSES)
    return (
        bool(streams)
        and is_same_status
        and _lines(played.output) in map(_lines, ("\n".join(streams), "".join(streams)))
    )
