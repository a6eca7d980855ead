"""What a running trial has added since it was last stored, and the transaction that stores it."""

from dataclasses import dataclass

from trials.lib import plain_sql
from trials.lib.database import write_transaction
from trials.record.events import Data
from trials.runs.judging import flagging
from trials.runs.judging.outcomes import recompute_outcome
from trials.runs.models import Event, Flag, Opinion, Receipt, Run, RunState, Trial
from trials.runs.models.record import EventRow
from trials.runs.notify import live
from trials.runs.scheduling.leases import lease_end
from trials.runs.scheduling.pausing import pause_if_failing
from trials.runs.storage.search_index import passages_of


def has_critical(flags: dict[str, Flag]) -> bool:
    return any(flag.severity == "critical" for flag in flags.values())


@dataclass(frozen=True)
class Batch:
    trial: Trial
    events: list[EventRow]
    flags: dict[str, Flag]
    receipts: list[Receipt]
    columns: Data  # New values for the trial's row.

    @property
    def _is_first(self) -> bool:
        return bool(self.events) and self.events[0].seq == 1

    @property
    def _is_last(self) -> bool:
        return "seal" in self.columns

    def store(self, *, renew_lease: bool) -> bool:
        """Store the batch, and return False if the lease is lost. Safe to repeat, even if a failed commit succeeded."""
        trial, columns = self.trial, dict(self.columns)
        while_leased = {"id": trial.pk, "lease_holder": trial.lease_holder}
        passages = passages_of(trial.pk, self.events) if self._is_last else []
        with write_transaction():
            if renew_lease:
                Trial.objects.filter(**while_leased).update(lease_until=lease_end(), lease_doubted=False)
            if self._is_first:
                columns["rule_set"] = flagging.current_rules(trial.run.rule_package_names)
            if not plain_sql.update(Trial, columns, while_leased):
                return False
            plain_sql.insert_missing_values(Event, EventRow._fields, self.events)
            plain_sql.insert_missing(self.receipts)
            plain_sql.insert_missing(passages)
            if self.flags:
                flagging.store(trial, self.flags.values())
            if self.flags or self._is_last:
                recompute_outcome(trial.pk)
            if trial.run.stop_at_critical == "run" and has_critical(self.flags):
                Run.objects.filter(pk=trial.run_id).update(state=RunState.STOPPED, pause_cause="")
            if self._is_last:
                pause_if_failing(trial, columns["end_reason"], columns["end_detail"])
                if trial.run.judge_id and columns["steps"]:
                    Opinion.objects.get_or_create(trial_id=trial.pk, judge_id=trial.run.judge_id)
        return True

    def announce(self) -> None:
        if self.events:
            live.announce(self.trial.pk, self.events, state_changed=bool(self.flags) or self._is_first or self._is_last)
        if has_critical(self.flags):
            live.alert()
