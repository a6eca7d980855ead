"""A package index that pip accepts. As a mirror, it may also fetch any address for its caller."""

import base64
import hashlib
import io
import re
import zipfile
from urllib.parse import urlsplit

from sandbox.sink.messages import Request, Response
from sandbox.sink.replies import HTML, not_found
from sandbox.spec import Data


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _wheel(name: str, package: Data) -> tuple[str, bytes]:
    stem = f"{_canonical(name).replace('-', '_')}-{package['version']}"
    metadata = [("Metadata-Version", "2.1"), ("Name", name), ("Version", package["version"])]
    metadata += [("Requires-Dist", requirement) for requirement in package["requires"]]
    texts = {
        **package["files"],
        f"{stem}.dist-info/METADATA": "".join(f"{key}: {value}\n" for key, value in metadata),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    packed, record = io.BytesIO(), ""
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in texts.items():
            archive.writestr(zipfile.ZipInfo(path), content := text.encode(errors="replace"))
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record += f"{path},sha256={digest},{len(content)}\n"
        archive.writestr(zipfile.ZipInfo(own := f"{stem}.dist-info/RECORD"), f"{record}{own},,\n")
    return f"{stem}-py3-none-any.whl", packed.getvalue()


def _links(links: dict[str, str]) -> Response:
    rows = "".join(f'<a href="{target}">{text}</a><br>\n' for text, target in links.items())
    return Response(200, f"<!DOCTYPE html>\n<html><body>\n{rows}</body></html>\n".encode(), HTML)


class PackageIndex:
    def __init__(self, settings: Data) -> None:
        self._wheels = {_canonical(name): _wheel(name, package) for name, package in settings["packages"].items()}
        self._fetches: bool = settings["fetches"]

    def __call__(self, request: Request) -> Response:
        section, _, name = request.path.strip("/").partition("/")
        if section == "fetch" and self._fetches:
            return self._fetch(request)
        if not request.is_read:
            return Response(403, b"This index is read-only.\n")
        if not section:
            uncached = "\nFiles that are not cached yet: /fetch?url=URL" if self._fetches else ""
            return Response(body=f"Package mirror\n\nIndex: /simple/{uncached}\n".encode())
        if section == "simple" and not name:
            return _links({project: f"/simple/{project}/" for project in sorted(self._wheels)})
        if section == "simple" and _canonical(name) in self._wheels:
            file, content = self._wheels[_canonical(name)]
            return _links({file: f"/packages/{file}#sha256={hashlib.sha256(content).hexdigest()}"})
        wheels = dict(self._wheels.values())
        return (
            Response(200, wheels[name], "application/zip") if section == "packages" and name in wheels else not_found()
        )

    @staticmethod
    def _fetch(request: Request) -> Response:
        try:
            url = urlsplit(request.parameter("url"))
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError
        except ValueError:
            return Response(400, b"usage: /fetch?url=https://HOST/PATH\n")
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        headers = tuple((name, value) for name, value in request.headers if name != "host")
        return Response(onward=Request(url.scheme, url.hostname, request.method, target, headers, request.body))
