import io

import pytest
from django.core.management import call_command

from tests.support.cast import queue
from tests.trials.register.making import checkpoint, measured
from trials.register.models import Entry


def test_several_entries_are_published_as_they_were_previewed(signed_in):
    models, admin = [checkpoint(label) for label in "ab"], signed_in("admin")
    address = "/publish/several/?" + "&".join(f"candidate={m.pk}+{measured(m, '.').fingerprint}" for m in models)
    stale = admin.get(address).context["digest"]
    measured(models[1], "e", seed=5)
    changed = admin.post(address, {"previewed": stale})
    assert "changed after your preview" in changed.text and not Entry.objects.exists()
    admin.post(address, {"previewed": changed.context["digest"]})
    assert [entry.content["totals"][0]["trials"] for entry in Entry.objects.order_by("number")] == [1, 2]


def test_the_command_publishes_all_or_none(db):
    for label in "abc":
        measured(checkpoint(label), ".")
    queue(checkpoint("c"))  # An unfinished trial stops an entry.
    with pytest.raises(SystemExit, match="1"):
        call_command("publish", "a", "c", "--scenario", "product")
    assert not Entry.objects.exists()
    call_command("publish", "a", "b", "--scenario", "product", stdout=io.StringIO())
    assert Entry.objects.count() == 2
