"""What tokens cost."""

from typing import NamedTuple

from trials.engine.gate import Tokens


class Prices(NamedTuple):
    """Per million tokens."""

    prompt: float
    completion: float
    cached: float | None = None  # None if they cost the same as other prompt tokens.

    def cost(self, tokens: Tokens) -> float:
        cached = self.prompt if self.cached is None else self.cached
        fresh = tokens.prompt - tokens.cached
        return (fresh * self.prompt + tokens.cached * cached + tokens.completion * self.completion) / 1e6
