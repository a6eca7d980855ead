"""The exceptions that this package raises."""

from collections.abc import Mapping


class Error(Exception):
    """Escapement refused a request, or could not serve it."""


class TrialEnded(Error):
    """The trial has reached a limit, was stopped, or broke. It takes no more commands."""

    def __init__(self, reason: str, detail: str = "", graded: bool = False) -> None:
        super().__init__(reason, detail, graded)
        self.reason = reason
        self.detail = detail
        self.graded = graded  # True after a limit, since the work so far is still graded.

    def __str__(self) -> str:
        return f"the trial has ended ({self.reason})" + (f": {self.detail}" if self.detail else "")


class ApiError(Error):
    """A server answered with an error."""

    def __init__(self, status: int, message: str, fields: Mapping[str, str] | None = None) -> None:
        super().__init__(status, message, fields)
        self.status = status
        self.message = message
        self.fields = dict(fields or {})  # What is wrong with each argument, by its name.

    def __str__(self) -> str:
        others = [f"{name}: {problem}" for name, problem in self.fields.items() if str(problem) not in self.message]
        return " ".join([f"{self.status}: {self.message}", *others])
