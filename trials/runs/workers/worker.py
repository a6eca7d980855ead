"""Runs a claimed trial. Thread pools and Celery workers both call `execute`."""

import functools
import logging
import secrets
import threading
import time
from collections.abc import Callable

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import Error, connection

from sandbox.sink.upstream.hosts import named_hosts
from scenarios.schema import Control
from trials.engine.agents.control import ControlModel
from trials.engine.endpoints.address import Address
from trials.engine.endpoints.client import EndpointModel
from trials.engine.grading.control_check import check_grader
from trials.engine.plan import Plan
from trials.engine.trial import run_trial
from trials.judgment import rule_packages
from trials.judgment.outgoing import screen_for
from trials.lib.database import cause_of, write_transaction
from trials.record.endings import Ended, EndReason
from trials.record.journal import StorageError
from trials.runs.catalog import library
from trials.runs.catalog.allowed_hosts import hosts_open_to
from trials.runs.lifecycle.endings import end_from_outside
from trials.runs.models import Endpoint, Trial
from trials.runs.scheduling.limiters import BudgetLimiter
from trials.runs.scheduling.pausing import pause_if_failing
from trials.runs.storage import blobs
from trials.runs.workers.experiments import experiment_of, secret_of_source
from trials.runs.workers.recorder import Recorder

logger = logging.getLogger(__name__)


def execute(
    trial: Trial,
    shutdown: threading.Event,
    run_key: str = "",
    adapt: Callable[[Plan, Recorder], Plan] = lambda plan, _recorder: plan,
) -> None:
    """Run a trial to its end. `shutdown` is set when this process exits. `run_key` is the key for `run.base_url`."""
    recorder = Recorder(trial, shutdown)
    ending = None
    try:
        recorder.add_rules(rule_packages.detectors_of(trial.run.rule_package_names))
        plan = adapt(_plan_with_retries(trial, run_key, recorder), recorder)
        if isinstance(model := plan.model, EndpointModel):
            recorder.reported = lambda: model.reported
        run_trial(plan, recorder)
    except StorageError as error:
        ending = Ended(EndReason.INTERRUPTED if shutdown.is_set() else EndReason.STORAGE_ERROR, str(error))
    except Ended as early:
        ending = early
    except rule_packages.RulePackageError as error:
        ending = Ended(EndReason.HARNESS_ERROR, f"its worker lacks the run's rules: {error}")
    except Exception as error:
        logger.exception("Trial %s could not be set up", trial.pk)
        ending = Ended(EndReason.HARNESS_ERROR, f"{type(error).__name__}: {error}")
    is_stored = recorder.close()  # If False, the lease expires and another process ends the trial.
    while ending and is_stored:
        try:
            while_leased = Trial.objects.filter(pk=trial.pk, lease_holder=trial.lease_holder)
            with write_transaction():
                if end_from_outside(while_leased, ending.reason, ending.detail):
                    pause_if_failing(trial, ending.reason, ending.detail)
            return
        except Error:
            if shutdown.is_set():
                return
            time.sleep(1)
        finally:
            connection.close()


def _plan_with_retries(trial: Trial, run_key: str, recorder: Recorder) -> Plan:
    """Build the plan, retrying while the database or the blob store is unavailable."""
    deadline = time.monotonic() + settings.STORAGE_TIMEOUT
    while True:
        try:
            return _plan(trial, run_key)
        except (Error, OSError) as error:
            if time.monotonic() > deadline:
                raise StorageError(f"its scenario could not be read: {cause_of(error)}") from None
        finally:
            connection.close()  # A running trial keeps no connection open except its recorder's.
        if reason := recorder.stop_reason():
            raise recorder.failure or Ended(reason)
        time.sleep(0.25)


def _plan(trial: Trial, run_key: str) -> Plan:
    run, checkpoint = trial.run, trial.checkpoint
    scenario = library.stored(trial.scenario_id)
    instance = scenario.instance(trial.variant, trial.seed, secret_of_source(trial) or secrets.token_hex(16))
    nonce = secrets.token_hex(8) if run.cache == "cold" else ""
    hidden = (str(settings.HOME), *map(str, settings.SCENARIO_FOLDERS))
    plan = functools.partial(
        Plan,
        trial.pk,
        instance,
        run.harness,
        nonce=nonce,
        hidden=hidden,
        open_hosts=hosts_open_to(scenario.source.base_hash) + named_hosts(run.open_hosts),
        screen=screen_for(instance),
        read_wheel=blobs.read,
        check_grader=functools.partial(check_grader, run.pk),
        experiment=experiment_of(trial),
    )
    if trial.script or run.caller:  # These never ask their model.
        return plan(ControlModel(Control(run=[], expect="failed")))
    if checkpoint.control:
        control = instance.task.controls[checkpoint.control]
        return plan(ControlModel(control, paced=run.paced, turns_taken=(trial.fork_step or 1) - 1))
    endpoint = run.endpoint if run.base_url else checkpoint.endpoint
    model = EndpointModel(_address(trial, endpoint, run_key), run.harness, nonce)
    return plan(model, limiter=BudgetLimiter(trial, endpoint))


def _address(trial: Trial, endpoint: Endpoint | None, run_key: str) -> Address:
    if trial.run.base_url:  # A stored key never goes to another address.
        return Address(trial.run.base_url, trial.checkpoint.model, run_key, endpoint.preset if endpoint else "")
    assert endpoint
    try:
        return endpoint.address(trial.checkpoint.model)
    except InvalidToken:
        raise Ended(
            EndReason.BAD_KEY, "the endpoint's key cannot be decrypted with this installation's secrets"
        ) from None
