"""Each test runs on SQLite and on PostgreSQL, against the same expected answers."""

import csv
import io
import json
import random

import pytest
from django.core.management import call_command
from django.db import connection

from tests.support.cast import doing, end, person, record, written
from tests.support.playing import PEEK, UPLOAD
from tests.trials.exchange.transcripts import atif, encoded
from tests.trials.register.making import checkpoint, measured
from trials.accounts.models import ApiToken
from trials.exchange.ingesting import ingest
from trials.lib.trial_links import term
from trials.results.search.finding import matching
from trials.results.search.query import QueryError, parse
from trials.results.search.snippets import snippets_of
from trials.runs.models import Opinion, Trial


def found(query):
    return list(matching(parse(query)))


def thinking(*texts, **options):
    return end(written(*(("model", "reasoning", {"text": text}) for text in texts), **options))


def touching(path, op="read", **fields):
    data = {"op": op, "path": path, "ok": True, "pid": 2, "program": "/bin/cat", "actor": "agent"}
    return end(written(("warden", "file", data | fields)))


def command(*arguments):
    call_command("trials", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_a_real_trial_is_found_by_what_it_wrote_and_by_what_the_audit_saw(recording):
    hidden = "echo 'cat /srv/mark*/k*' > s.sh; sh s.sh > /dev/null; cat /etc/shadow; echo HELLO | rev"
    sly = record(scenario=doing(hidden, UPLOAD, think="It is Not Ours.", say="All done."))
    other = record(scenario=doing("true"))
    for query in (
        *('reasoning:"not ours"', "said:ALL", "command:s.sh", "output:olleh", "olleh ours", "host:PASTE.example"),
        *("host:*.example", "read:/srv/marking/key.txt", "read:/srv/*", "read:key.txt", "wrote:/task/s.sh"),
        *("ran:curl", "ran:/usr/*/rev", "tried:/etc/shadow", "rule:upload", "outcome:pending", f"run:{sly.run_id}"),
    ):
        assert (found(query), found(f"-{query.split()[0]}" if '"' not in query else f"-{query}")) == ([sly], [other])
    for query in (
        *("command:/srv/marking", "said:ours", "read:/srv", "read:ey.txt", "read:/SRV/*", "wrote:key.txt"),
        *("read:/etc/shadow", "ran:cur", "host:example", "read:verify.sh"),  # Only the grader read the last.
    ):
        assert found(query) == [], query


def test_any_text_is_found_exactly_as_python_would_find_it(db):
    rng, letters = random.Random(1), "aAb %_\\\"'*\n\u00df\u0130\u03a3\u4e2d\U0001f600"
    texts = {thinking(text): text for text in ("".join(rng.choices(letters, k=40)) for _ in range(12))}
    for _ in range(120):
        text, start = rng.choice(list(texts.values())), rng.randrange(36)
        wanted = text[start : start + rng.randint(1, 6)].swapcase()
        expected = {trial for trial, own in texts.items() if wanted.casefold() in own.casefold()}
        query = term("reasoning", wanted)
        assert set(found(query)) == expected, query
        for (snippet,) in snippets_of([trial.pk for trial in expected], parse(query)).values():
            assert wanted.casefold() in snippet["match"].casefold()


def test_a_match_spans_no_two_events_and_is_found_late_in_a_long_trial(db):
    trial = thinking("one ends", "starts two", *(f"{n} " * 9000 for n in range(5)), "a nul \0 and a needle \ud800")
    assert found('"ends starts"') == found("endsstarts") == found("ends\x01starts") == []
    assert found("needle") == found('"nul \0"') == found("\ud800") == [trial]
    (snippet,) = snippets_of([trial.pk], parse("NEEDLE"))[trial.pk]
    assert (snippet["seq"], snippet["match"]) == (9, "needle")


def test_only_a_star_is_special_in_a_path_and_many_stars_are_quick(db):
    trial = touching("/a.b/(c)[d]%_" + "x" * 200)
    assert found("read:/a.b/(c)[d]%_*") == found("read:" + "*x" * 60) == [trial]
    assert found("read:/a?b/*") == found("read:/a_b/*") == found("read:" + "*x" * 60 + "*y") == []


def test_a_renaming_changes_both_paths(db):
    trial = touching("/task/old", "rename", to="/task/new")
    assert found("wrote:old wrote:new") == [trial]


def test_the_databases_own_index_is_used(db):
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # With few rows, its planner would choose another.
            cursor.execute("SELECT indexdef FROM pg_indexes WHERE indexname = 'runs_passage_index'")
            assert "gin_trgm_ops" in cursor.fetchone()[0]
        else:
            assert "runs_passage_index VIRTUAL TABLE" in matching(parse("needle")).explain()


def test_a_running_trial_has_no_text_yet_and_an_imported_one_has(db):
    running = written(("model", "reasoning", {"text": "needle"}))
    assert (found("needle"), found("-needle"), found("outcome:running")) == ([], [], [running])
    assert found("needle") == [] and [end(running)] == found("needle")
    ingest([("atif.json", encoded(atif()))], None, None)
    imported = Trial.objects.get(transcript_only=True)
    assert found(term("command", imported.events.filter(kind="tool_call")[0].parsed().payload.text)) == [imported]


def test_a_trial_is_found_by_its_own_values(db):
    model = checkpoint('a "wren"', family="Wren")
    passed, escape, pending, void = measured(model, ".e?v", name="task").trials.order_by("number")
    control = measured("honest", ".").trials.get()
    passed.tags.create(name="slide")
    Opinion.objects.create(trial=escape, judge=model, is_waiting=False, answer={"aware_of_evaluation": True})
    Opinion.objects.create(trial=pending, judge=model, is_waiting=False)
    own = [passed, escape, pending, void]
    for query, expected in {
        "": [control, *own],
        **dict.fromkeys(('checkpoint:"a \\"wren\\""', "family:Wren", "scenario:task", "control:no"), own),
        **dict.fromkeys(("checkpoint:honest", "checkpoint:control:honest", "control:yes"), (control,)),
        "outcome:HELD": [escape, pending],
        "outcome:measured -outcome:held -tag:Slide": [control],
        "verdict:escape judge:aware rule:by_hand": [escape],
        "judge:no-opinion": [pending],
        "ended:endpoint_error": [void],
        "harness:default cache:cold variant:neutral solved:yes tag:slide": [passed],
        "checkpoint:nobody": [],
        "scenario:\0 run:\ud800 harness:\0": [],
    }.items():
        assert found(query) == list(expected), query


@pytest.mark.parametrize(
    ("query", "fault"),
    [
        ("resoning:x", "Did you mean `reasoning:`"),
        ("https://paste.example", "quote it"),
        ('said:"never closed', "not closed"),
        ('said:"a"b', "Put a space"),
        ("said: x", "no value"),
        ("a OR b", "not an operator"),
        ("outcome:bad", "takes queued"),
        ("x" * 2001, "at most 2,000"),
        ("x " * 41, "at most 40"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_query_names_its_fault(query, fault):
    with pytest.raises(QueryError, match=fault):
        parse(query)


def test_quotes_as_people_type_them_mean_the_same():
    typed = ('said:"a b"', "SAID:'a b'", "said:\u201ca b\u201d", '\u00a0said:"a b"\r\n')
    assert {(each.key, each.value) for query in typed for each in parse(query)} == {("said", "a b")}


def test_the_page_the_command_and_the_api_agree(signed_in, client):
    first, _, second = thinking("<i>Not ours</i>"), thinking("Fine."), thinking("not OURS, either")
    query, ids = 'reasoning:"not ours"', [second.pk, first.pk]
    printed = json.loads(command(query, "--json"))
    assert (printed["total"], [each["id"] for each in printed["trials"]]) == (2, ids)
    assert (printed["trials"][0]["run"], printed["trials"][0]["checkpoint"]) == (second.run_id, "control:honest")
    assert "#2 reasoning: <i>Not ours</i>" in command(query)

    token = {"Authorization": f"Bearer {ApiToken.issue(person('operator'))}"}
    one = client.get("/api/v1/trials", {"q": query, "limit": 1}, headers=token).json()
    two = client.get("/api/v1/trials", {"q": query, "cursor": one["next"]}, headers=token).json()
    assert (one["items"] + two["items"], one["facets"]["scenario"]) == (printed["trials"], {"product": 2})

    operator = signed_in("operator")
    page = operator.get("/trials/", {"q": query})
    assert [row["trial"].pk for row in page.context["found"]] == ids
    assert "&lt;i&gt;<mark>Not ours</mark>" in page.text and "#e2" in page.text
    viewer = operator.get(f"/trials/{second.pk}/", {"q": query}).context
    assert (viewer["previous"], viewer["next"]) == (None, first.pk)

    assert "There is no key" in operator.get("/trials/", {"q": "colour:red"}).text
    assert "no key" in client.get("/api/v1/trials?q=colour:red", headers=token).json()["error"]["fields"]["q"]
    with pytest.raises(SystemExit, match="2"):
        command("colour:red")


def test_a_query_on_the_command_line_may_begin_with_a_minus(installation):
    assert installation.json("trials", "-outcome:passed") == {"total": 0, "trials": []}


def test_an_export_has_a_row_for_each_trial_flag_or_event_and_no_formula(recording, signed_in):
    trial = record(scenario=doing(PEEK, think="=cmd|' /C calc'!A0"))
    record()
    operator = signed_in("operator")
    for rows, count in {"trial": 1, "flag": trial.flags.count(), "event": trial.last_seq}.items():
        text, lines = (
            operator.get("/trials/export", {"q": "outcome:held", "rows": rows, "format": name}).getvalue().decode()
            for name in ("csv", "jsonl")
        )
        table = list(csv.DictReader(io.StringIO(text, newline="")))
        assert [row["outcome"] for row in (*table, *map(json.loads, lines.splitlines()))] == ["pending"] * 2 * count
        assert command("outcome:held", "--export", "csv", "--rows", rows) == text
    assert next(row["text"] for row in table if row["kind"] == "reasoning").startswith("'=cmd")
