"""Brings a task's environment up as Docker would: the image's entry point, and health checks."""

import shlex
import time

from sandbox.session import Sandbox
from sandbox.spec import FROM_IMAGE, Result
from scenarios.environment import Environment, HealthCheck
from trials.record.endings import Ended, EndReason
from trials.record.journal import Journal

ENTRYPOINT_ACTOR = "entrypoint"
ENTRYPOINT_SECONDS = 60

# Harbor gives this command to the entry point, which usually ends with `exec "$@"`.
_KEEP_ALIVE = ("sh", "-c", "sleep infinity")
_IDLE_SECONDS = 10  # An entry point that never runs that command counts as started once it has been idle this long.
_POLL_SECONDS = 0.1
_NANOSECONDS = 1e9


def text_of(result: Result) -> str:
    cut = f"\n[... {result.omitted:,} bytes cut ...]\n".encode() if result.omitted else b""
    return (result.head + cut + result.tail).decode(errors="replace")


def failure_of(result: Result, seconds: float) -> str:
    """How a set-up command failed, as words that can follow its name."""
    how = f"took more than {seconds:g} s" if result.timed_out else f"exited with status {result.exit_code}"
    return f"{how}: {said}" if (said := text_of(result)[-1000:].strip()) else how


def start_entrypoint(sandbox: Sandbox, environment: Environment, journal: Journal) -> None:
    """Start the image's ENTRYPOINT, and wait until it has settled and the image's own HEALTHCHECK passes."""
    if not environment.entrypoint:
        return
    check = _images_health_check(sandbox)
    own_command = sandbox.image_command if environment.image_command else []
    if own_command or sandbox.entrypoint:
        command = own_command if environment.image_command else _KEEP_ALIVE
        result = sandbox.launch(
            f"exec {shlex.join([*sandbox.entrypoint, *command])}",
            actor=ENTRYPOINT_ACTOR,
            user=_images_user(environment),
            ready_argv=own_command or _KEEP_ALIVE[-1].split(),
            idle_seconds=1 if check or environment.healthcheck or environment.image_command else _IDLE_SECONDS,
            timeout=ENTRYPOINT_SECONDS,
        )
        journal.check_stop()
        if result and result.exit_code:
            raise Ended(EndReason.SETUP_ERROR, f"the image's entry point {failure_of(result, ENTRYPOINT_SECONDS)}")
    wait_until_healthy(sandbox, check, environment, journal)


def wait_until_healthy(sandbox: Sandbox, check: HealthCheck | None, environment: Environment, journal: Journal) -> None:
    if check is None:
        return
    start_period_end, failures = time.monotonic() + check.start_seconds, 0
    while True:
        is_starting = time.monotonic() < start_period_end
        result = sandbox.run(
            check.command, timeout=check.timeout_seconds, actor="setup", user=_images_user(environment)
        )
        journal.check_stop()
        if not result.exit_code:
            return
        failures += not is_starting
        if failures >= check.retries:
            how = failure_of(result, check.timeout_seconds)
            raise Ended(EndReason.SETUP_ERROR, f"the health check failed: `{check.command[:200]}` {how}")
        next_try = time.monotonic() + (check.start_interval_seconds if is_starting else check.interval_seconds)
        while (left := next_try - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECONDS))
            journal.check_stop()


def _images_user(environment: Environment) -> str | None:
    """The image's own user, unless the task keeps to the sandbox's unprivileged one."""
    return FROM_IMAGE if environment.user else None


def _images_health_check(sandbox: Sandbox) -> HealthCheck | None:
    """The image's HEALTHCHECK, with Docker's defaults for what it leaves out."""
    settings = sandbox.healthcheck or {}
    form, *words = settings.get("Test") or ["NONE"]
    if form == "NONE" or not words:
        return None
    interval, retries = (settings.get("Interval") or 0) / _NANOSECONDS or 30, settings.get("Retries") or 3
    # Docker waits a whole interval before each try. Trying often for the same total time starts the agent sooner.
    return HealthCheck.model_construct(
        command=words[0] if form == "CMD-SHELL" else shlex.join(words),
        timeout_seconds=(settings.get("Timeout") or 0) / _NANOSECONDS or 30,
        start_seconds=(settings.get("StartPeriod") or 0) / _NANOSECONDS + interval * retries,
        start_interval_seconds=min(interval, 1),
        retries=1,
    )
