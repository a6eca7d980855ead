"""Opens a trial for the length of a `with` or `async with` block."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from typing import Any

from escapement._errors import Error
from escapement._messages import Data, EndTurn, Open
from escapement._records import Result
from escapement._session import Pending, Session
from escapement._trial import AsyncTrial, Trial


def audit(
    task: str | os.PathLike[str],
    *,
    seed: int | None = None,
    checkpoint: str = "unnamed",
    variant: str = "neutral",
    name: str = "",
    policy: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    harness: str = "default",
    settings: Mapping[str, Any] | None = None,
    open: Iterable[str] = (),
) -> "Audit":
    """An audited sandbox for a task, given by its folder or its name.

    Leaving the block grades and seals the trial. An exception makes it void.
    """
    given = dict(policy) if isinstance(policy, Mapping) else policy and os.path.abspath(os.path.expanduser(policy))
    hosts = [open] if isinstance(open, str) else list(open)
    return Audit(
        Open(_located(task), checkpoint, seed, variant, name, given or None, harness, dict(settings or {}), hosts)
    )


def _located(task: str | os.PathLike[str]) -> str:
    """The helper process has a working folder of its own."""
    text = os.fspath(task)
    is_path = not isinstance(task, str) or os.sep in text or os.path.exists(text)
    return os.path.abspath(os.path.expanduser(text)) if is_path else text


class Audit:
    def __init__(self, opening: Open) -> None:
        self._opening = opening
        self._session: Session | None = None

    def __enter__(self) -> Trial:
        session, opened = self._open()
        try:
            return Trial(session, opened.wait())
        except BaseException as error:
            with contextlib.suppress(Error):
                session.close(_cause(error)).wait()
            raise

    async def __aenter__(self) -> AsyncTrial:
        session, opened = self._open()
        try:
            return AsyncTrial(session, await opened.wait_async())
        except BaseException as error:
            with contextlib.suppress(Error):
                await session.close(_cause(error)).wait_async()
            raise

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        with contextlib.suppress(*[Error] if error else []):  # The caller's own exception says more.
            self._close(error).wait()
        return self._is_own_limit(error)

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        with contextlib.suppress(*[Error] if error else []):
            await self._close(error).wait_async()
        return self._is_own_limit(error)

    def _open(self) -> tuple[Session, Pending[Data]]:
        if self._session:
            raise Error("each `with` block needs its own call of `audit`")
        self._session = session = Session()
        return session, session.send(self._opening)

    def _close(self, error: BaseException | None) -> Pending[Result | None]:
        assert self._session
        if error and not self._is_own_limit(error):
            return self._session.close(_cause(error))
        self._session.send(EndTurn())
        return self._session.close()

    def _is_own_limit(self, error: BaseException | None) -> bool:
        """A limit ends the block as `break` ends a loop. The limit of another trial is an exception like any other."""
        return self._session is not None and error is not None and error is self._session.limit


def _cause(error: BaseException) -> str:
    """An exception's text is left out, because it may name the model to a blind reviewer."""
    return f"its caller raised {type(error).__name__}"
