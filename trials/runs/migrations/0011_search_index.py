"""Indexes the text of stored trials for search. Their events stay as they are."""

import logging

from django.apps.registry import Apps
from django.db import DatabaseError, migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from trials.runs.storage.search_index import KINDS, passages_in

# The index keeps no copy of the text and no positions: it only says which passages have a trigram.
_FOR_SQLITE = (
    """CREATE VIRTUAL TABLE runs_passage_index USING fts5(
        text, content=runs_passage, content_rowid=id, detail=none, columnsize=0, tokenize='trigram case_sensitive 1'
    )""",
    "INSERT INTO runs_passage_index (runs_passage_index) VALUES ('rebuild')",
    """CREATE TRIGGER runs_passage_added AFTER INSERT ON runs_passage BEGIN
        INSERT INTO runs_passage_index (rowid, text) VALUES (new.id, new.text);
    END""",
    """CREATE TRIGGER runs_passage_deleted AFTER DELETE ON runs_passage BEGIN
        INSERT INTO runs_passage_index (runs_passage_index, rowid, text) VALUES ('delete', old.id, old.text);
    END""",
)


def index_stored_trials(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    trials, events, passages = (apps.get_model("runs", name) for name in ("Trial", "Event", "Passage"))
    for pk in list(trials.objects.exclude(end_reason="").values_list("pk", flat=True)):
        lines = events.objects.filter(trial=pk, kind__in=KINDS).order_by("seq").values_list("line", flat=True)
        passages.objects.bulk_create(passages(trial_id=pk, **fields) for fields in passages_in(lines))
    if schema_editor.connection.vendor == "sqlite":
        for statement in _FOR_SQLITE:
            schema_editor.execute(statement)
    else:
        _index_on_postgresql(schema_editor)


def _index_on_postgresql(schema_editor: BaseDatabaseSchemaEditor) -> None:
    schema_editor.connection.check_constraints()  # No index can be made while checks of the new rows are pending.
    try:
        with transaction.atomic():
            schema_editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            schema_editor.execute("CREATE INDEX runs_passage_index ON runs_passage USING gin (text gin_trgm_ops)")
    except DatabaseError as error:
        message = "Search will be slow, because PostgreSQL refused its index. docs/guides/search.md has the cure. %s"
        logging.getLogger(__name__).warning(message, error)


def remove_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "sqlite":
        for thing in ("TRIGGER runs_passage_added", "TRIGGER runs_passage_deleted", "TABLE runs_passage_index"):
            schema_editor.execute(f"DROP {thing}")
    else:
        schema_editor.execute("DROP INDEX IF EXISTS runs_passage_index")
    apps.get_model("runs", "Passage").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("runs", "0010_notes_tags_and_passages")]

    operations = [migrations.RunPython(index_stored_trials, remove_index)]
