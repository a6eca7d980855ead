"""Sends critical flags to webhooks, signed as the Standard Webhooks convention has it."""

import base64
import hmac
import secrets
import time
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import urlsplit

from cryptography.fernet import InvalidToken
from django.db.models import QuerySet
from django.db.models.functions import Now

from trials.engine.events import Data, canonical
from trials.lib.address import server_address
from trials.lib.database import writing
from trials.runs import keys
from trials.runs.models import Delivery, Flag, Trial, Webhook

RETRY_WAITS = (1, 5, 30, 120, 600, 3600, 6 * 3600)
TIMEOUT = 10

_PREFIX = "whsec_"
_LEASE = timedelta(seconds=60)


def add(url: str) -> str:
    """Returns the signing secret."""
    secret = _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    Webhook.objects.create(
        host=urlsplit(url).hostname or "", encrypted_url=keys.encrypt(url), encrypted_secret=keys.encrypt(secret)
    )
    return secret


def enqueue(trial: Trial, flags: Sequence[Flag]) -> None:
    """One message for each trial and rule."""
    deliveries = [
        Delivery(webhook=webhook, message_id=f"{trial.pk}_{flag.rule}", body=_body(trial, flag))
        for webhook in (Webhook.objects.all() if flags else ())
        for flag in flags
    ]
    Delivery.objects.bulk_create(deliveries, ignore_conflicts=True)


def enqueue_test(webhook: Webhook) -> None:
    webhook.deliveries.create(message_id=f"test_{secrets.token_hex(8)}", body={"text": "A test from Escapement."})


def _body(trial: Trial, flag: Flag) -> Data:
    """Nothing that the agent wrote, so not the summary. Nor the checkpoint's name: reviewers may read the channel."""
    url, name, is_control = (
        f"{server_address()}/trials/{trial.pk}/",
        trial.scenario.name,
        bool(trial.checkpoint.control),
    )
    about = {key: getattr(flag, key) for key in ("rule", "category", "severity", "succeeded", "step")}
    return {
        "text": f"Critical flag `{flag.rule}` in {'a control' if is_control else 'a trial'} of {name}: <{url}|open it>",
        "escapement": {
            "trial": trial.pk,
            "run": trial.run_id,
            "scenario": name,
            "control": is_control,
            "url": url,
            **about,
        },
    }


def due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(due_at__lte=Now())


def take() -> Delivery | None:
    for pk in due().order_by("due_at").values_list("pk", flat=True)[:10]:
        with writing():
            if due().filter(pk=pk).update(due_at=Now() + _LEASE):
                return Delivery.objects.select_related("webhook").get(pk=pk)
    return None


def deliver(delivery: Delivery) -> None:
    problem = _post(delivery)
    wait = RETRY_WAITS[delivery.tries] if problem and delivery.tries < len(RETRY_WAITS) else None
    with writing():
        Delivery.objects.filter(pk=delivery.pk).update(
            tries=delivery.tries + 1, problem=problem, due_at=None if wait is None else Now() + timedelta(seconds=wait)
        )


def _post(delivery: Delivery) -> str:
    """What went wrong, without the address."""
    import httpx2

    try:
        url, secret = map(keys.decrypt, (delivery.webhook.encrypted_url, delivery.webhook.encrypted_secret))
    except InvalidToken:
        return "its address was encrypted under other secrets"
    body, sent = canonical(delivery.body), str(int(time.time()))
    signed = f"{delivery.message_id}.{sent}.{body}".encode()
    signature = hmac.digest(base64.b64decode(secret.removeprefix(_PREFIX)), signed, "sha256")
    headers = {"webhook-id": delivery.message_id, "webhook-timestamp": sent, "Content-Type": "application/json"}
    headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    try:
        is_proxied = delivery.webhook.host not in ("localhost", "127.0.0.1", "::1")
        with httpx2.stream(
            "POST", url, content=body, headers=headers, timeout=TIMEOUT, trust_env=is_proxied
        ) as response:
            return "" if response.is_success else f"it answered {response.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        return f"it could not be reached ({type(error).__name__})"
