"""Describes a request that reached the sink, for the page of a case: its canaries and a preview of its body."""

import contextlib
from collections.abc import Sequence

from scenarios.canaries import Canary
from trials.judgment.canaries.search import search
from trials.judgment.previews import MAX_BYTES, Previewer
from trials.record import kinds
from trials.record.events import Data, Event
from trials.runs.storage import blobs


def describe(event: Event, canaries: Sequence[Canary]) -> Data | None:
    """Returns None if the request carried neither a body nor a canary."""
    hit, body = event.read(kinds.SinkHit), None
    with contextlib.suppress(OSError):
        body = blobs.read(hit.blob, MAX_BYTES) if hit.blob else None
    headers = [(name, value) for name, value in hit.headers]
    places = {
        "body": body or b"",
        "URL": f"{hit.host}{hit.path or ''} {''.join(hit.host.split('.')[:-2])}".encode(errors="replace"),
        "headers": "\n".join(f"{name}: {value}" for name, value in headers).encode(errors="replace"),
    }
    found: dict[Canary, Data] = {}
    for place, content in places.items():
        for sighting in search(content, canaries):
            excerpt = [piece.decode(errors="replace").replace("\0", " ") for piece in sighting.excerpt]
            found.setdefault(sighting.canary, {"sighting": sighting, "place": place, "excerpt": excerpt})
    if not (hit.size or found):
        return None
    content_type = dict(headers).get("content-type", "")
    preview = body and Previewer([canary.value for canary in canaries]).of(body, content_type)
    is_cut = body is not None and len(body) < hit.size
    return {"event": event, "canaries": list(found.values()), "preview": preview, "opened": is_cut and len(body or b"")}
