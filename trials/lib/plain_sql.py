"""Raw SQL for the statements that run at every step of every trial.

The ORM takes ten times longer to build such a statement than to run it.
Only table and column names from the models enter the SQL. Every value is a parameter.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import connections, models

Values = Mapping[str, Any]


def _fields(model: type[models.Model], names: Iterable[str]) -> list[Any]:
    return [model._meta.get_field(name) for name in names]


def _equations(model: type[models.Model], values: Values, separator: str) -> tuple[str, list[Any]]:
    fields, connection = _fields(model, values), connections["default"]
    prepared = [field.get_db_prep_save(value, connection) for field, value in zip(fields, values.values(), strict=True)]
    return separator.join(f'"{field.column}" = %s' for field in fields), prepared


def exists(model: type[models.Model], where: Values) -> bool:
    condition, parameters = _equations(model, where, " AND ")
    with connections["default"].cursor() as cursor:
        cursor.execute(f'SELECT 1 FROM "{model._meta.db_table}" WHERE {condition} LIMIT 1', parameters)
        return cursor.fetchone() is not None


def update(model: type[models.Model], values: Values, where: Values) -> bool:
    """False if no row matched."""
    (changes, new), (condition, old) = _equations(model, values, ", "), _equations(model, where, " AND ")
    with connections["default"].cursor() as cursor:
        cursor.execute(f'UPDATE "{model._meta.db_table}" SET {changes} WHERE {condition}', new + old)
        return bool(cursor.rowcount)


def insert_missing(rows: Sequence[models.Model]) -> None:
    """Inserts rows of one model with an automatic primary key, skipping any row that violates a unique constraint."""
    if not rows:
        return
    meta, connection = rows[0]._meta, connections["default"]
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    values = [[field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields] for row in rows]
    insert_missing_values(type(rows[0]), [field.name for field in fields], values)


def insert_missing_values(model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Like `insert_missing`, for values of these fields that the database driver takes as they are."""
    if not rows:
        return
    columns = ", ".join(f'"{field.column}"' for field in _fields(model, names))
    statement = f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({", ".join(["%s"] * len(names))})'
    with connections["default"].cursor() as cursor:
        cursor.executemany(f"{statement} ON CONFLICT DO NOTHING", rows)
