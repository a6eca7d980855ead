"""Writing to the database from many threads, and migrating it on first use."""

import contextlib
import fcntl
import pkgutil
import threading
from collections.abc import Iterator
from importlib import import_module

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder

_sqlite_writer = threading.RLock()
_MIGRATION_LOCK = 0x657363  # Any number that no other program on this database uses.


@contextlib.contextmanager
def write_transaction() -> Iterator[None]:
    """A write transaction. On SQLite, threads queue on a lock, because SQLite's busy handler sleeps and polls."""
    with _sqlite_writer if connection.vendor == "sqlite" else contextlib.nullcontext(), transaction.atomic():
        yield


def cause_of(error: Exception) -> str:
    """A driver's message, on one short line."""
    return " ".join(str(error).split())[:300]


def ensure_migrated() -> None:
    if _is_migrated():
        return
    with open(settings.HOME / "migrate.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if connection.vendor == "postgresql":  # Other hosts do not see the lock file.
            connection.cursor().execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        connection.close()  # This also releases the advisory lock.


def _is_migrated() -> bool:
    """Compares names only: loading every migration would slow each command down."""
    with open(settings.HOME / "migrate.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two processes cannot switch a new SQLite file to WAL at once.
        applied = MigrationRecorder(connection).applied_migrations()
    labels = {label for label, _ in applied}
    # A caller's own project may have set DATABASE_URL.
    if "runs" not in labels and (others := labels - {app.label for app in apps.get_app_configs()}):
        raise ImproperlyConfigured(f"DATABASE_URL names another project's database, which has the app `{min(others)}`")
    for app in apps.get_app_configs():
        with contextlib.suppress(ModuleNotFoundError):
            for module in pkgutil.iter_modules(import_module(f"{app.name}.migrations").__path__):
                if (app.label, module.name) not in applied:
                    return False
    return True
