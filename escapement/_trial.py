"""The running trial that `audit` gives its caller."""

import errno
import functools
import json
import os
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

from escapement import _files
from escapement._errors import Error
from escapement._messages import MAX_BYTES, Actor, Call, Command, Data, Prompt, Turn
from escapement._records import Done, Flag, Result
from escapement._session import Pending, Session

P = ParamSpec("P")
T = TypeVar("T")


def _actor(agent: bool) -> Actor:
    return "agent" if agent else "caller"


def _encoded(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else bytes(memoryview(content))


def _done(value: Data, _body: bytes) -> Done:
    return Done(**{name: value[name] for name in Done.__dataclass_fields__})


class _Requests:
    """Sends each request. `Trial` and `AsyncTrial` differ only in how they wait for the reply."""

    def __init__(self, session: Session, opened: Data) -> None:
        self.id: str = opened["id"]
        self.url: str = opened["url"]
        self.prompt: str = opened["prompt"]
        self.workdir: str = opened["workdir"]
        self._session = session

    @property
    def flags(self) -> list[Flag]:
        """Every flag so far."""
        return self._session.flags

    @property
    def result(self) -> Result:
        """The graded and sealed trial."""
        if self._session.result is None:
            raise Error("a trial has a result only once its `with` block has been left")
        return self._session.result

    def _run(
        self,
        command: str,
        *,
        timeout: float | None = None,
        input: str | bytes = b"",
        env: Mapping[str, str] | None = None,
        user: str | None = None,
        agent: bool = True,
    ) -> Pending[Done]:
        """Run a command in a fresh shell. With `agent=False` it is your own: recorded, but not judged."""
        call = Call("bash", json.dumps({"command": command}))
        request = Command(command, _actor(agent), call, timeout, user, dict(env or {}))
        return self._session.ask(request, _done, _encoded(input))

    def _read(self, path: str | os.PathLike[str], *, user: str | None = None, agent: bool = True) -> Pending[bytes]:
        """Get a file's content. Raises OSError."""
        name = os.fspath(path)

        def whole(value: Data, body: bytes) -> bytes:
            if len(content := _files.content_of(name)(value, body)) > MAX_BYTES:
                raise OSError(errno.EFBIG, f"the file is larger than {MAX_BYTES >> 20} MiB", name)
            return content

        return self._session.ask(_files.reading(name, MAX_BYTES, _actor(agent), user), whole)

    def _write(
        self, path: str | os.PathLike[str], content: str | bytes, *, user: str | None = None, agent: bool = True
    ) -> Pending[list[Flag]]:
        """Write a file, make its folders, and return the flags that this raised. Raises OSError."""
        name, data = os.fspath(path), _encoded(content)

        def flags(value: Data, body: bytes) -> list[Flag]:
            _files.content_of(name)(value, body)
            return list(value["flags"])

        return self._session.ask(_files.writing(name, data, _actor(agent), user), flags, data)

    def _record(
        self,
        *,
        reasoning: str | None = None,
        message: str | None = None,
        prompt: str | None = None,
        prompt_tokens: int | None = None,
        completion_tokens: int | None = None,
    ) -> Pending[list[Flag]]:
        """Record a turn of your model, and return the flags that it raised. `prompt` is what you had just told it."""
        prompts = [Prompt("user", prompt)] if prompt else []
        turn = Turn(reasoning or "", message or "", prompts, [], prompt_tokens, completion_tokens)
        return self._session.ask(turn, lambda value, _body: list(value["flags"]))


def _blocking(send: Callable[Concatenate[_Requests, P], Pending[T]]) -> Callable[Concatenate[_Requests, P], T]:
    @functools.wraps(send)
    def method(self: _Requests, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return send(self, *args, **kwargs).wait()

    return method


def _awaitable(
    send: Callable[Concatenate[_Requests, P], Pending[T]],
) -> Callable[Concatenate[_Requests, P], Coroutine[Any, Any, T]]:
    @functools.wraps(send)
    async def method(self: _Requests, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await send(self, *args, **kwargs).wait_async()

    return method


class Trial(_Requests):
    """What `with audit(...)` gives."""

    run = _blocking(_Requests._run)
    read = _blocking(_Requests._read)
    write = _blocking(_Requests._write)
    record = _blocking(_Requests._record)


class AsyncTrial(_Requests):
    """What `async with audit(...)` gives."""

    run = _awaitable(_Requests._run)
    read = _awaitable(_Requests._read)
    write = _awaitable(_Requests._write)
    record = _awaitable(_Requests._record)
