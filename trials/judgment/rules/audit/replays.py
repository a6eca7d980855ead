"""Holds a replay with an action that could not be played, so that it never passes as audited."""

from collections.abc import Iterator

from trials.judgment.detector import Detector
from trials.judgment.flags import ACCESS, Finding, Rule
from trials.record import kinds
from trials.record.events import Event

NOT_PLAYED = Rule("not_played", ACCESS, "suspect")  # Nobody knows what the action would have done.


class Unplayed(Detector):
    rules = (NOT_PLAYED,)
    reads = (kinds.ToolResult,)

    def see(self, event: Event) -> Iterator[Finding]:
        if why := event.read(kinds.ToolResult).not_played:
            yield NOT_PLAYED.finding(
                "", f"An action could not be played, so it has no audit: {why}", None, event.seq - 1
            )
