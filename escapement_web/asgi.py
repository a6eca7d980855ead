"""The ASGI application: Django over HTTP, and live trials, runs and alerts over websockets."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "escapement_web.settings")
pages = get_asgi_application()

from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from channels.sessions import CookieMiddleware  # noqa: E402
from django.urls import re_path  # noqa: E402

from trials.runs.consumers.alerts import AlertConsumer  # noqa: E402
from trials.runs.consumers.trial import TrialConsumer  # noqa: E402
from trials.runs.consumers.wall import WallConsumer  # noqa: E402

sockets = [
    re_path(r"^ws/alerts/$", AlertConsumer.as_asgi()),
    re_path(r"^ws/trials/(?P<trial_id>\w+)/$", TrialConsumer.as_asgi()),
    re_path(r"^ws/runs/(?P<run_id>[0-9a-f]{1,32})/$", WallConsumer.as_asgi()),
    re_path("", TrialConsumer.as_asgi()),  # Refuses every other path, as it does an unknown trial.
]
application = ProtocolTypeRouter({"http": pages, "websocket": CookieMiddleware(URLRouter(sockets))})
