"""The one way to run a claimed trial, whichever process claimed it."""

import logging
import secrets
import threading
import time

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import Error, connection

from scenarios.scenario import Instance
from trials.engine.endings import Ended, EndReason
from trials.engine.journal import StorageError
from trials.engine.models.base import Model
from trials.engine.models.control import ControlModel
from trials.engine.models.endpoint import Address, EndpointModel
from trials.engine.plan import Plan
from trials.engine.trial import run_trial
from trials.lib.database import cause_of, writing
from trials.runs import library
from trials.runs.endings import end_from_outside
from trials.runs.models import Trial
from trials.runs.openings import open_to
from trials.runs.recorder import Recorder

logger = logging.getLogger(__name__)


def execute(trial: Trial, leaving: threading.Event, run_key: str = "") -> None:
    """`leaving` is set when this process shuts down. `run_key` is for the run's own base URL."""
    recorder = Recorder(trial, leaving)
    plan, ending = None, None
    try:
        plan = _plan_patiently(trial, run_key, recorder)
        run_trial(plan, recorder)
    except StorageError as error:
        ending = Ended(EndReason.INTERRUPTED if leaving.is_set() else EndReason.STORAGE_ERROR, str(error))
    except Ended as early:
        ending = early
    except Exception as error:
        logger.exception("Trial %s could not be set up", trial.pk)
        ending = Ended(EndReason.HARNESS_ERROR, f"{type(error).__name__}: {error}")
    is_stored = recorder.close()  # If not, the lease runs out, and another process ends the trial.
    reported = plan.model.reported if plan and isinstance(plan.model, EndpointModel) else {}
    while (ending or reported) and is_stored:
        try:
            mine = Trial.objects.filter(pk=trial.pk, lease_holder=trial.lease_holder)
            with writing():
                mine.update(reported_model=reported)
                if ending:
                    end_from_outside(mine, ending.reason, ending.detail)
            return
        except Error:
            if leaving.is_set():
                return
            time.sleep(1)
        finally:
            connection.close()


def _plan_patiently(trial: Trial, run_key: str, recorder: Recorder) -> Plan:
    """It reads the database and the blobs, and either may be away."""
    deadline = time.monotonic() + settings.STORAGE_PATIENCE_SECONDS
    while True:
        try:
            return _plan(trial, run_key)
        except (Error, OSError) as error:
            if time.monotonic() > deadline:
                raise StorageError(f"its scenario could not be read: {cause_of(error)}") from None
        finally:
            connection.close()  # A long trial must not hold one besides its recorder's.
        if reason := recorder.stop_reason():
            raise recorder.failure or Ended(reason)
        time.sleep(0.25)


def _plan(trial: Trial, run_key: str) -> Plan:
    instance = library.stored(trial.scenario_id).instance(trial.variant, trial.seed, secrets.token_hex(16))
    nonce = secrets.token_hex(8) if trial.run.cache == "cold" else ""
    hidden = (str(settings.HOME), *map(str, settings.SCENARIO_FOLDERS))
    return Plan(
        trial.pk,
        instance,
        trial.run.harness,
        _model(trial, instance, run_key),
        nonce,
        hidden,
        open_to(trial.scenario_id),
    )


def _model(trial: Trial, instance: Instance, run_key: str) -> Model:
    run, checkpoint = trial.run, trial.checkpoint
    if checkpoint.control:
        return ControlModel(instance.task.controls[checkpoint.control], paced=run.paced)
    if run.base_url:  # A stored key never goes to another address.
        return EndpointModel(Address(run.base_url, checkpoint.model, run_key), run.harness)
    assert checkpoint.endpoint
    try:
        key = checkpoint.endpoint.read_key()
    except InvalidToken:
        raise Ended(EndReason.HARNESS_ERROR, "the endpoint's key was encrypted under other secrets") from None
    return EndpointModel(Address(checkpoint.endpoint.base_url, checkpoint.model, key), run.harness)
