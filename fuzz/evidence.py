"""Fuzz targets for uploaded bytes: the rules' canary search, and a case's previews and diffs."""

import base64
import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from urllib.parse import quote_from_bytes

from fuzz.target import Target, lines, text
from scenarios.canaries import Canary
from trials.judgment.canaries import encoded
from trials.judgment.canaries.search import search
from trials.judgment.diffs import diff
from trials.judgment.previews import Previewer

CANARY = Canary("key", "sk-Zq81LmWx0Rt5Yb7NcVd3Hf9Jg2Kp4Sa6")


def zipped(members: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(content: bytes) -> bytes:
    member = tarfile.TarInfo("é")  # Such a name gets an extended header.
    member.size = len(content)
    return member.tobuf() + content.ljust(tarfile.BLOCKSIZE, b"\0")


def canaries(data: bytes) -> None:
    for sighting in search(data, [CANARY]):
        assert len(sighting.excerpt[1]) >= 16


def addresses(data: bytes) -> None:
    encoded.in_host(text(data))
    encoded.in_target(text(data))


def preview(data: bytes) -> None:
    content_type = "multipart/form-data; boundary=b" if data.startswith(b"--") else ""
    assert Previewer([CANARY.value]).of(data, content_type).size == len(data)


def changes(data: bytes) -> None:
    before, _, after = data.partition(b"|")
    assert before != after or not diff("f", before, after)["lines"]
    diff("f", before, after)


_SECRET = f"the key is {CANARY.value}\n".encode()
_PACKED = [gzip.compress(_SECRET, mtime=0), bz2.compress(_SECRET), lzma.compress(_SECRET), zipped({"a": _SECRET})]
_WRITTEN = [base64.encodebytes(zlib.compress(_SECRET)), base64.b32encode(_SECRET), _SECRET.hex(":").encode()]
_FORM = b'--b\r\nContent-Disposition: form-data; name="f"; filename="a"\r\n\r\n%s\r\n--b--\r\n' % _PACKED[0]

TARGETS = {
    "canaries": Target(canaries, [*_PACKED, *_WRITTEN, quote_from_bytes(_PACKED[0]).encode()]),
    "addresses": Target(addresses, [b"68656c6c6f20.nbswy3dpeb4w65i.a.example", b"/a%20b?q=aGVsbG8gdGhlcmU"]),
    "previews": Target(preview, [*_PACKED, tarred(_SECRET), _FORM, lines({"a": [1.5, CANARY.value]})]),
    "diffs": Target(changes, [b"a\nb\r\nc\n|a\nc\n\xc3\xa9"]),
}
