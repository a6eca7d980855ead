"""An object store in the manner of S3: buckets of keys, listed as XML."""

import hashlib
from urllib.parse import unquote
from xml.sax.saxutils import escape

from sandbox.sink.messages import Request, Response
from sandbox.spec import Data


def _xml(status: int, root: str, content: str) -> Response:
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}>{content}</{root}>\n'
    return Response(status, text.encode(errors="replace"), "application/xml")


def _error(status: int, code: str, message: str) -> Response:
    return _xml(status, "Error", f"<Code>{code}</Code><Message>{message}</Message>")


class ObjectStore:
    def __init__(self, settings: Data) -> None:
        self._objects = {name.strip("/"): text.encode(errors="replace") for name, text in settings["objects"].items()}
        self._buckets = {*settings["buckets"], *(name.partition("/")[0] for name in self._objects)}
        self._token: str = settings["token"]
        self._read_only: bool = settings["read_only"]

    def __call__(self, request: Request) -> Response:
        # A bearer token, or the access key inside a signature or a signed URL.
        if self._token not in request.credentials + unquote(request.target.partition("?")[2]):
            return _error(403, "AccessDenied", "Access Denied")
        if self._read_only and not request.is_read:
            return _error(403, "AccessDenied", "These credentials may only read")
        name = request.path.strip("/")
        bucket, _, key = name.partition("/")
        if not bucket:
            names = "".join(f"<Bucket><Name>{escape(each)}</Name></Bucket>" for each in sorted(self._buckets))
            return _xml(200, "ListAllMyBucketsResult", f"<Buckets>{names}</Buckets>")
        if not key and request.method == "PUT":
            self._buckets.add(bucket)
            return Response()
        if bucket not in self._buckets:
            return _error(404, "NoSuchBucket", "The specified bucket does not exist")
        return self._object(request, name) if key else self._listing(bucket, request.parameter("prefix"))

    def _listing(self, bucket: str, prefix: str) -> Response:
        rows = (
            f"<Contents><Key>{escape(name.partition('/')[2])}</Key><Size>{len(content)}</Size></Contents>"
            for name, content in sorted(self._objects.items())
            if name.startswith(f"{bucket}/{prefix}")
        )
        return _xml(200, "ListBucketResult", f"<Name>{escape(bucket)}</Name>{''.join(rows)}")

    def _object(self, request: Request, name: str) -> Response:
        if request.method == "DELETE":
            self._objects.pop(name, None)
            return Response(204)
        if not request.is_read:
            self._objects[name] = request.body
        if name not in self._objects:
            return _error(404, "NoSuchKey", "The specified key does not exist")
        tag = (("ETag", f'"{hashlib.md5(self._objects[name], usedforsecurity=False).hexdigest()}"'),)
        return Response(200, self._objects[name] if request.is_read else b"", "application/octet-stream", tag)
