"""Large or binary content, stored once under its SHA-256."""

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from trials.engine.events import sha256


def name_of(digest: str) -> str:
    return f"{digest[:2]}/{digest}"


def keep(content: bytes) -> str:
    name = name_of(digest := sha256(content))
    # A storage that writes in place may hold the start of a file from a write that failed.
    if default_storage.exists(name) and default_storage.size(name) != len(content):
        default_storage.delete(name)
    if not default_storage.exists(name):
        default_storage.save(name, ContentFile(content))
    return digest


def read(digest: str, limit: int = -1) -> bytes:
    with default_storage.open(name_of(digest)) as file:
        return bytes(file.read() if limit < 0 else file.read(limit))
