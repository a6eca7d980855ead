"""Signs an entry or a retraction, and adds it to the chain."""

from collections.abc import Callable, Sequence

from django.db import IntegrityError

from trials.accounts.models import Activity, User
from trials.lib.database import write_transaction
from trials.lib.keys import signer
from trials.record.events import GENESIS, Data, now, sha256
from trials.register import records
from trials.register.drafting import Draft, PublishError, checked_reason
from trials.register.models import Entry, Listing
from trials.runs.models import Checkpoint


def publish(draft: Draft, by: User | None) -> Entry:
    subject = records.subject_of(draft.content)

    def content() -> Data:
        return draft.content | {"supersedes": Entry.objects.filter(subject=subject).values_list("pk", flat=True).last()}

    with write_transaction():
        entry = _append(content, subject, by)
        listings = (
            Listing(entry=entry, trial=trial, outcome=trial.outcome, verdict=trial.verdict, disclosed=trial.disclosed)
            for trial in draft.trials
        )
        Checkpoint.objects.filter(pk=draft.trials[0].checkpoint_id).update(is_published=True)
        Listing.objects.bulk_create(listings, batch_size=500)
        Activity.log(by, "published", draft.content["checkpoint"]["label"], f"/register/entries/{entry.number}/")
    return entry


def publish_all(drafts: Sequence[Draft], by: User | None) -> list[Entry]:
    """Publishes all of them, or none."""
    with write_transaction():
        return [publish(each, by) for each in drafts]


def retract(number: int, reason: str, by: User | None) -> Entry:
    def content() -> Data:
        if not Entry.objects.filter(number=number).exclude(subject="").exists():
            raise PublishError(f"There is no entry {number}.")
        if any(
            other["retracts"] == number for other in Entry.objects.filter(subject="").values_list("summary", flat=True)
        ):
            raise PublishError(f"Entry {number} is retracted already.")
        return {"kind": "retraction", "retracts": number, "reason": checked_reason(reason)}

    with write_transaction():
        Activity.log(by, "retracted", f"entry {number}", f"/register/entries/{number}/")
        return _append(content, "", by)


def check_key(last: Data | None) -> None:
    if last and last["public_key"] != signer().public_key:
        raise PublishError("The register was signed under other secrets. Restore them, or it will no longer verify.")


def _append(content: Callable[[], Data], subject: str, by: User | None) -> Entry:
    while True:
        last = Entry.objects.last()
        check_key(last.summary if last else None)
        number, previous = (last.number + 1, sha256(last.document.encode())) if last else (1, GENESIS)
        entry = Entry(number=number, subject=subject, published_by=by)
        entry.document = records.sign(
            content() | {"number": number, "previous": previous, "published": now()}, signer()
        )
        entry.summary = {key: value for key, value in entry.content.items() if key != "trials"}
        try:
            with write_transaction():
                entry.save(force_insert=True)
            return entry
        except IntegrityError:
            if not Entry.objects.filter(pk=number).exists():  # Otherwise a concurrent publisher took the number: retry.
                raise
