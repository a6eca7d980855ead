"""Fuzz targets for an uploaded archive of tasks, and for an agent program's wheel."""

import io
import tempfile
from pathlib import Path

from fuzz.evidence import tarred, zipped
from fuzz.target import Target
from trials.lib import archives
from trials.runs.catalog import wheels

_METADATA = b"Metadata-Version: 2.1\nName: a\nRequires-Dist: b>=1; extra == 'c'\n\nText"


def archive(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as outer:
        (folder := Path(outer, "unpacked")).mkdir()
        try:
            archives.unpack(io.BytesIO(data), folder)
        finally:
            assert list(Path(outer).iterdir()) == [folder], "something was written outside the folder"


TARGETS = {
    "archive": Target(archive, [zipped({"t/task.toml": b"", "t/a/b": b"#!"}), tarred(b"a")], (archives.ArchiveError,)),
    "wheel": Target(
        lambda data: wheels._check("a.whl", data), [zipped({"a-1.dist-info/METADATA": _METADATA})], (wheels.WheelError,)
    ),
}
