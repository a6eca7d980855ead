from dataclasses import dataclass


class Broken(Exception):
    """The work was not done as asked, so its cost means nothing."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    most: float | None = None  # The target, if there is one.
    detail: str = ""

    @property
    def is_missed(self) -> bool:
        return self.most is not None and self.value > self.most
