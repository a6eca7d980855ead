import errno
import signal
import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from escapement_web.config.permissions import permissions_warning
from sandbox.backends import why_unusable
from trials.accounts.models import OneTimeLink
from trials.lib.address import remember_address
from trials.lib.commands import BaseCommand, Failed, whole_number
from trials.review.triage.background import Retrainer
from trials.runs.catalog.harnesses import default_backend
from trials.runs.notify import live, webhooks
from trials.runs.workers.background_jobs import BackgroundJobs
from trials.runs.workers.dispatching import Dispatcher
from trials.runs.workers.pool import Pool


class Command(BaseCommand):
    help = "Serve the dashboard, and run the trials that are launched from it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--port", type=whole_number(0, 65535), default=8000, help="default 8000; 0 takes a free one"
        )
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; default 127.0.0.1")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        # Daphne sets up its event loop when it is imported, so no other command imports it.
        from escapement_web.asgi import application
        from escapement_web.http.daphne_server import Server, event_loop

        try:
            listener = socket.create_server((host, port), backlog=512)
        except OSError as error:
            is_taken = error.errno in (errno.EADDRINUSE, errno.EACCES)
            advice = "Choose another with --port." if is_taken else "--host takes an IPv4 address of this machine."
            raise Failed(f"cannot listen on {host}:{port}: {error.strerror}. {advice}") from None
        listener.setblocking(False)
        shown_host = "127.0.0.1" if host == "0.0.0.0" else host
        settings.ALLOWED_HOSTS.append(shown_host)
        address = settings.PUBLIC_URL or f"http://{shown_host}:{listener.getsockname()[1]}"
        remember_address(address)
        greeting = self._greeting(address)
        server = Server(application, listener, ready_callable=lambda: self.say(greeting), server_name="escapement")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                event_loop.add_signal_handler(number, server.stop_once)
        live.serve_from(event_loop)
        with _workers():
            server.run()
        self.say("Stopped.")

    def _greeting(self, address: str) -> str:
        lines = [f"Escapement is at {address}/  (data in {settings.HOME}; Ctrl-C stops it)"]
        if settings.REDIS_URL:
            lines.append("Trials go to the workers that `escapement worker` starts.")
        elif problem := why_unusable(default_backend()):
            lines.append(f"Trials cannot run yet: {problem}")
        if warning := permissions_warning():
            lines.append(warning)
        if path := OneTimeLink.for_first_administrator():
            lines.append(f"Create the first administrator with this one-time link:\n\n    {address}{path}\n")
        return "\n".join(lines)


def _workers() -> Pool | Dispatcher:
    if not settings.REDIS_URL:
        return Pool(settings.WORKERS, jobs=[Retrainer()])
    from trials.runs.tasks import send_startable

    return Dispatcher(send_startable, BackgroundJobs(webhooks.take, webhooks.deliver), Retrainer())
