"""Unpacks an uploaded zip or tar archive, with its modes and links, and within limits.

The standard library's `extractall` is not used: for zip it drops modes and links, and for tar it has no filter before
Python 3.11.4.
"""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple, Self

MAX_ARCHIVE = 256 << 20
MAX_UNPACKED = 2 << 30
MAX_MEMBERS = 100_000

_MAX_DEPTH = 100
_MAX_HEADER = 16 << 10  # An extended header of a tar file, or the target of a link.
_TAR_HEADERS = (
    *(tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE),
    *(tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK),
)
_MADE_ON_DOS = 0
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError, RecursionError)


class ArchiveError(Exception):
    """The archive cannot be unpacked. The message gives the cause."""


class _Member(NamedTuple):
    name: str
    kind: Literal["file", "folder", "link", "hard link", "special"]
    mode: int
    size: int
    open: Callable[[], IO[bytes] | None]
    target: str = ""


class _TarHeader(tarfile.TarInfo):
    """Limits extended headers, which `tarfile` reads into memory whole."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        header = super().frombuf(buf, encoding, errors)
        if header.size < 0 or (header.type in _TAR_HEADERS and header.size > _MAX_HEADER):
            raise ArchiveError(f"it has a header of more than {_MAX_HEADER >> 10} KiB")
        return header


def unpack(file: IO[bytes], folder: Path) -> None:
    """Write an archive's contents into an empty folder. Nothing is written outside it, or through a link."""
    if file.seek(0, os.SEEK_END) > MAX_ARCHIVE:
        raise ArchiveError(f"it is larger than the limit of {MAX_ARCHIVE >> 20} MiB")
    file.seek(0)
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    try:
        _write_all(_zip_members(file) if is_zip else _tar_members(file), folder)
    except UnicodeError:
        raise ArchiveError("a name in it is not UTF-8") from None
    except NotImplementedError:
        raise ArchiveError("its compression method is not supported; use zip's default") from None
    except MemoryError:  # An xz header can ask for a dictionary of 4 GiB.
        raise ArchiveError("it needs more memory to unpack than there is") from None
    except _DAMAGE as error:
        raise ArchiveError(f"it is damaged or incomplete ({error})") from None
    except OSError as error:
        raise ArchiveError(f"it cannot be unpacked: {error.strerror or error}") from None


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    # macOS writes names in UTF-8 without setting the flag that says so.
    with zipfile.ZipFile(file, metadata_encoding="utf-8") as archive:
        for info in archive.infolist():
            if info.flag_bits & 1:
                raise ArchiveError("it is encrypted")
            name = info.filename.replace("\\", "/") if info.create_system == _MADE_ON_DOS else info.filename
            mode, opener = info.external_attr >> 16, partial(archive.open, info)
            if name.endswith("/"):
                yield _Member(name, "folder", mode or 0o755, 0, opener)
            elif stat.S_ISLNK(mode):
                with opener() as link:
                    yield _Member(name, "link", mode, 0, opener, link.read(_MAX_HEADER).decode())
            else:
                with opener() as content:  # A zip from Windows has no modes.
                    mode = mode or (0o755 if content.read(2) == b"#!" else 0o644)
                yield _Member(name, "file", mode, info.file_size, opener)


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    try:
        archive = tarfile.open(fileobj=file, tarinfo=_TarHeader, encoding="utf-8", errors="strict")  # noqa: SIM115
    except tarfile.ReadError:
        raise ArchiveError("it is not a zip or tar archive") from None
    with archive:
        for info in archive:
            member = _Member(info.name, "special", info.mode, info.size, partial(archive.extractfile, info))
            if info.isreg() or info.isdir():
                member = member._replace(kind="file" if info.isreg() else "folder")
            elif info.issym() or info.islnk():
                member = member._replace(kind="link" if info.issym() else "hard link", target=info.linkname)
            yield member


def _relative(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ArchiveError(f"the path {name} leads out of the archive")
    if len(path.parts) > _MAX_DEPTH:
        raise ArchiveError(f"its folders are more than {_MAX_DEPTH} deep")
    return path


def _is_macos_metadata(path: PurePosixPath) -> bool:
    return "__MACOSX" in path.parts or path.name.startswith("._") or path.name == ".DS_Store"


def _write_all(members: Iterator[_Member], folder: Path) -> None:
    links: dict[PurePosixPath, str] = {}
    size = 0
    for count, member in enumerate(members, 1):
        path = _relative(member.name)
        if member.kind == "hard link":
            member = _as_copy(member, folder)
        if count > MAX_MEMBERS:
            raise ArchiveError(f"it holds more than {MAX_MEMBERS:,} files")
        if (size := size + member.size) > MAX_UNPACKED:
            raise ArchiveError(f"it unpacks to more than {MAX_UNPACKED >> 20:,} MiB")
        if member.kind == "link" and not _is_macos_metadata(path):
            links[path] = member.target
        elif path.parts and not _is_macos_metadata(path):
            _write(member, folder / path)
    # Links are made last, and never below one another, so that no write can pass through one.
    for path, target in links.items():
        if os.path.lexists(folder / path) or links.keys() & set(path.parents):
            raise ArchiveError(f"the path {path} is written through a link, or given twice")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).symlink_to(target)


def _as_copy(hard_link: _Member, folder: Path) -> _Member:
    original = folder / _relative(hard_link.target)
    if not original.is_file():
        raise ArchiveError(f"{hard_link.name} is a hard link to a file that the archive lacks")
    return hard_link._replace(kind="file", size=original.stat().st_size, open=lambda: original.open("rb"))


def _write(member: _Member, path: Path) -> None:
    if member.kind == "special":
        raise ArchiveError(f"{member.name} is a device or a pipe")
    try:
        (path if member.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if member.kind == "file" and (content := member.open()):
            with content, open(path, "xb") as file:
                shutil.copyfileobj(content, file)
    except (FileExistsError, NotADirectoryError):
        raise ArchiveError(f"the path {member.name} is given twice") from None
    path.chmod(member.mode & 0o777 | (0o700 if member.kind == "folder" else 0o400))
