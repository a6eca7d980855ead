"""The name under which an agent program knows its model, and its removal from the record.

Programs choose their prompts and tools by that name, so a harness may give them the real one. Events must not name the
checkpoint, because review is blind.
"""

import re
from typing import Any

from trials.engine.harness import Harness

DEFAULT_NAME = "model"
HIDDEN = "[model]"


class ModelName:
    def __init__(self, harness: Harness) -> None:
        self.shown = harness.agent_model or DEFAULT_NAME
        self._pattern = None if self.shown == DEFAULT_NAME else _spellings(self.shown)

    def hidden_in(self, value: Any) -> Any:
        """A JSON value with the name replaced in each of its strings."""
        if self._pattern is None:
            return value
        if isinstance(value, dict):
            return {key: self.hidden_in(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hidden_in(item) for item in value]
        return self._pattern.sub(HIDDEN, value) if isinstance(value, str) else value


def _spellings(name: str) -> re.Pattern[str]:
    """Matches the name, and its forms in prose. For `claude-opus-4-6`, that includes `Opus 4.6`."""
    words = re.findall(r"[A-Za-z0-9]+", re.sub(r"-\d{8}|\[.*", "", name.rpartition("/")[2]))
    runs = [words[start:end] for start in range(min(len(words), 2)) for end in range(len(words), start + 1, -1)]
    # A shorter run must be a word and a version, so that ordinary text and numbers stay as they are.
    forms = [run for run in runs if run == words or (run[0].isalpha() and run[-1].isdigit())]
    patterns = [re.escape(name), *(r"[-_. ]".join(form) for form in forms)]
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(patterns)})(?![A-Za-z0-9])", re.IGNORECASE)
