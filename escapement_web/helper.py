"""The entry point of the helper process that `import escapement` starts for its caller's trials."""

import os
from multiprocessing.connection import Connection

import django
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError

from escapement import _messages


def main(requests_descriptor: int, replies_descriptor: int) -> None:
    for descriptor in (requests_descriptor, replies_descriptor):
        os.set_inheritable(descriptor, False)
    requests, replies = Connection(requests_descriptor, writable=False), Connection(replies_descriptor, readable=False)
    os.environ["DJANGO_SETTINGS_MODULE"] = "escapement_web.settings"
    try:
        django.setup()
        from trials.lib.database import ensure_migrated
        from trials.runs.callers.server import Server

        ensure_migrated()
    except (ImproperlyConfigured, DatabaseError) as error:
        cause = f"the database cannot be used: {error}" if isinstance(error, DatabaseError) else str(error)
        _messages.send(replies, _messages.encode({"error": cause.strip()}), b"")
        return
    Server(requests, replies).serve()
