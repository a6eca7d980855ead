"""The Celery app, for `celery -A escapement_web`. `escapement worker` starts it with the right options."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "escapement_web.settings")
django.setup()

from trials.runs.tasks import app  # noqa: E402

__all__ = ["app"]
