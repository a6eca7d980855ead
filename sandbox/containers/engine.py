"""The line to the Docker engine, which `DOCKER_HOST` names as it does for the `docker` command."""

import concurrent.futures
import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import docker
import docker.errors

from sandbox.spec import Interrupted, SandboxError

T = TypeVar("T")

LABEL = "escapement.trial"


@contextlib.contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise SandboxError(f"Docker could not {doing}: {error.explanation or error}") from None
    except (docker.errors.DockerException, OSError) as error:
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        raise SandboxError(f"the Docker engine cannot be reached: {cause}") from None


@functools.cache
def api() -> Any:
    with explained("connect"):
        return docker.from_env(timeout=120, max_pool_size=128).api


@functools.cache
def processors() -> int:
    with explained("describe itself"):
        return int(api().info()["NCPU"])


def in_background(work: Callable[[], T]) -> concurrent.futures.Future[T]:
    """On a thread that does not keep the process from ending."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="docker", daemon=True).start()
    return future


def wait_for(future: concurrent.futures.Future[T], should_stop: Callable[[], bool]) -> T:
    while not concurrent.futures.wait([future], timeout=0.1).done:
        if should_stop():
            raise Interrupted
    return future.result()


def remove(container: str) -> None:
    """Returns once it is gone, even if the engine had begun to remove it by itself."""
    with contextlib.suppress(docker.errors.DockerException, OSError):
        try:
            api().remove_container(container, force=True, v=True)
        except docker.errors.APIError as error:
            if error.status_code == 409:
                api().wait(container, timeout=30, condition="removed")


def sweep(label: str) -> None:
    with explained("list containers"):
        for container in api().containers(all=True, quiet=True, filters={"label": f"{LABEL}={label}"}):
            remove(container["Id"])
