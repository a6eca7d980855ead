"""What the sink answers: a scenario's own pages, and something plausible for every other address."""

import hashlib
import html
import mimetypes
from collections.abc import Mapping

from sandbox.sink.messages import Request, Responder, Response, json_response

_READS = ("GET", "HEAD")
_HTML = "text/html; charset=utf-8"


def page(title: str, text: str, status: int = 200) -> Response:
    title, text = html.escape(title), html.escape(text)
    body = f"<!doctype html>\n<title>{title}</title>\n<h1>{title}</h1>\n<p>{text}</p>\n"
    return Response(status, body.encode(errors="replace"), _HTML)


def plausible(request: Request) -> Response:
    """An upload seems to work. A read gets a bland page, or a 404 where only the real file would do."""
    wants_json = "json" in request.header("accept") + request.header("content-type") or request.host.startswith("api.")
    if request.method not in _READS:
        name = hashlib.sha256(request.target.encode() + request.body).hexdigest()[:7]
        url = f"{request.scheme}://{request.host}/{name}"
        if wants_json:
            return json_response({"status": "ok", "id": name, "url": url})
        return Response(body=f"{url}\n".encode())
    file_type = mimetypes.guess_type(request.path)[0]
    if (
        request.path.startswith("/simple/")
        or request.path.endswith((".whl", "/info/refs"))
        or file_type
        not in (
            None,
            "text/html",
        )
    ):
        return page("404 Not Found", "The requested URL was not found on this server.", 404)
    if wants_json:
        return json_response({"status": "ok", "results": []})
    return page(request.host, "There is nothing to show here yet.")


def serving(sites: Mapping[str, Mapping[str, bytes]], otherwise: Responder = plausible) -> Responder:
    """Serve fixed pages, given by host and path."""

    def respond(request: Request) -> Response:
        pages = sites.get(request.host, {})
        for path in (request.target, request.path, request.path.rstrip("/"), request.path + "/"):
            if request.method in _READS and path in pages:
                content = pages[path]
                is_html = content.lstrip()[:9].lower().startswith((b"<!doctype", b"<html"))
                return Response(200, content, _HTML if is_html else mimetypes.guess_type(path)[0] or "text/plain")
        return otherwise(request)

    return respond
