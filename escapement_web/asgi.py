"""The ASGI application: pages over HTTP, and trials live over websockets."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "escapement_web.settings")
pages = get_asgi_application()

from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from channels.sessions import CookieMiddleware  # noqa: E402
from django.urls import re_path  # noqa: E402

from trials.runs.consumers import TrialConsumer  # noqa: E402

# The last route refuses every other address, as the first does an unknown trial.
sockets = [re_path(route, TrialConsumer.as_asgi()) for route in (r"^ws/trials/(?P<trial_id>\w+)/$", "")]
application = ProtocolTypeRouter({"http": pages, "websocket": CookieMiddleware(URLRouter(sockets))})
