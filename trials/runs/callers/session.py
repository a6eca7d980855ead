"""Runs one of a caller's trials on a thread of its own, from its `Open` request to its seal."""

import logging
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace

from django.db import Error, connection

from escapement._messages import Data, Open, Sample
from sandbox.spec import SandboxError
from scenarios.errors import ScenarioError
from trials.engine.callers.mailbox import Mailbox, Request
from trials.engine.plan import Plan
from trials.judgment.outgoing import screen_for
from trials.lib.address import server_address
from trials.lib.database import cause_of
from trials.record.endings import Ended, EndReason
from trials.record.kinds.lifecycle import InspectSample
from trials.runs.callers.runs import Runs
from trials.runs.callers.tasks import Task, task_of
from trials.runs.catalog.harnesses import HarnessError
from trials.runs.lifecycle.launching import LaunchError
from trials.runs.models import Flag, Trial
from trials.runs.reports.summaries import flag_json, trial_json
from trials.runs.workers.recorder import Recorder
from trials.runs.workers.worker import execute

logger = logging.getLogger(__name__)


class Session:
    def __init__(self, runs: Runs, request: Request, opening: Open) -> None:
        self.mailbox = Mailbox()
        self.sealed: Future[Data] = Future()  # The head of the reply to `Close`.
        self._runs = runs
        self._opening = opening
        self._given_up = threading.Event()
        self._lock = threading.Lock()
        self._new_flags: dict[str, Data] = {}
        self._about: Data = {}
        threading.Thread(target=self._work, args=(request,), name="caller's trial", daemon=True).start()

    def put(self, request: Request) -> None:
        def reply(head: Data, body: bytes) -> None:
            if "value" in head:
                with self._lock:
                    flags, self._new_flags = self._new_flags, {}
                head = {"value": {**head["value"], **self._about, "flags": list(flags.values())}}
            request.reply(head, body)

        self.mailbox.put(replace(request, reply=reply))

    def give_up(self, because: str) -> None:
        self.mailbox.void_because = self.mailbox.void_because or because
        self._given_up.set()

    def _keep_flags(self, flags: Iterable[Flag]) -> None:
        with self._lock:
            self._new_flags |= {flag.key: flag_json(flag) for flag in flags}

    def _work(self, request: Request) -> None:
        trial, problem = None, ""
        try:
            task = task_of(self._opening)
            trial = self._runs.begin_trial(self._opening, task)
            self._about = {"id": trial.pk, "url": f"{server_address()}/trials/{trial.pk}/"}
            self.put(request)
            execute(trial, self._given_up, adapt=lambda plan, recorder: self._adapted(task, plan, recorder))
            trial = Trial.objects.select_related("run", "scenario", "checkpoint").get(pk=trial.pk)
            if trial.end_reason:
                result = trial_json(trial) | {"run": trial.run_id, "checkpoint": trial.checkpoint.label, **self._about}
                self.mailbox.close(Ended(EndReason(trial.end_reason), trial.end_detail))
                self.sealed.set_result({"value": result})
                return
            problem = "the database could not store the trial's end"
        except (ScenarioError, HarnessError, LaunchError, SandboxError, OSError) as error:
            problem = str(error)
        except Error as error:
            problem = f"the database cannot be used: {cause_of(error)}"
        except Exception as error:
            logger.exception("A caller's trial broke")
            problem = f"{type(error).__name__}: {error}"
        finally:
            connection.close()
        if not trial:
            request.refuse(problem)
        self.mailbox.close(Ended(EndReason.HARNESS_ERROR, problem))
        self.sealed.set_result({"error": problem} if trial else {"value": {}})

    def _adapted(self, task: Task, plan: Plan, recorder: Recorder) -> Plan:
        recorder.on_flags = self._keep_flags
        plan = replace(plan, caller=self.mailbox)
        if task.instance and isinstance(sample := self._opening.task, Sample):
            where = InspectSample(id=sample.id, epoch=sample.epoch)
            return replace(
                plan, instance=task.instance, screen=screen_for(task.instance), sample=where, check_grader=None
            )
        return plan
