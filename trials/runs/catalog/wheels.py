"""Stores the wheel of an agent program as a blob, so that every worker has it and a harness names its exact bytes."""

import io
import lzma
import re
import zipfile
import zlib
from email.parser import BytesHeaderParser
from typing import IO

from sandbox.spec import WHEEL_DIGEST
from trials.engine.harness import WHEEL_NAME
from trials.runs.storage import blobs

MAX_BYTES, MAX_UNPACKED_BYTES = 512 << 20, 4 << 30

_MAX_METADATA_BYTES = 4 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, EOFError, ValueError, OSError, MemoryError)


class WheelError(Exception):
    """The message is written for the user."""


def store(name: str, file: IO[bytes]) -> str:
    """Check and store a wheel. Returns the text that stands for it in a harness's `agent_packages`."""
    name = re.sub(r" ?\(\d+\)(?=\.whl\Z)", "", name)  # A browser numbers a second download.
    if not WHEEL_NAME.fullmatch(name):
        raise WheelError(f"{name[:200]} is not named like a wheel, such as my_agent-1.0-py3-none-any.whl.")
    if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise WheelError(f"{name} is larger than {MAX_BYTES >> 20} MiB.")
    _check(name, content)
    return f"{name}{WHEEL_DIGEST}{blobs.store_blob(content)}"


def check_stored(package: str) -> None:
    """Check a package that names a blob, which may be any blob and not one that `store` accepted."""
    name, is_wheel, digest = package.partition(WHEEL_DIGEST)
    if is_wheel:
        try:
            _check(name, blobs.read(digest))
        except OSError:
            raise WheelError(f"{name} is not stored here. Give its file.") from None


def _check(name: str, content: bytes) -> None:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise WheelError(f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB.")
            found = [each for each in archive.infolist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", each.filename)]
            if len(found) != 1 or found[0].file_size > _MAX_METADATA_BYTES:
                raise WheelError(f"{name} is not a wheel: it must have one .dist-info/METADATA.")
            metadata = BytesHeaderParser().parsebytes(archive.read(found[0]))
    except _DAMAGE:
        raise WheelError(f"{name} is not a wheel, or is damaged.") from None
    for requirement in map(str, metadata.get_all("Requires-Dist") or ()):
        if "@" in requirement:  # For a URL, pip would run the package's build script outside any sandbox.
            raise WheelError(
                f"{name} needs {requirement[:200]} from a URL. Depend on it by name, and give its wheel too."
            )
