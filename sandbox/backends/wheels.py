"""Gets the wheels of an agent program's packages: from the package index, or from the files that a user gave."""

import contextlib
import stat
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sandbox.backends.host_pip import pip
from sandbox.spec import WHEEL_DIGEST, AgentPackages

_OLDEST_GLIBC = 5


@contextlib.contextmanager
def requirements(packages: AgentPackages) -> Iterator[list[str]]:
    """The packages as pip's arguments. Each stored wheel is a temporary file."""
    with tempfile.TemporaryDirectory() as folder:
        wanted = []
        for package in packages.names:
            name, is_wheel, digest = package.partition(WHEEL_DIGEST)
            if is_wheel:
                Path(folder, name).write_bytes(packages.read_wheel(digest))
            wanted.append(str(Path(folder, name)) if is_wheel else name)
        yield wanted


def platform_options(machine: str, glibc_minor: int) -> list[str]:
    """The options with which pip chooses wheels for another Linux machine."""
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(_OLDEST_GLIBC, glibc_minor + 1))]
    return [f"--platform={tag}_{machine}" for tag in tags]


def unpack(packages: AgentPackages, folder: Path, options: Sequence[str], wait: Callable[[], None]) -> None:
    """Extract the packages' own files, without their dependencies, for every user to read. Raises OSError."""
    with tempfile.TemporaryDirectory() as fetched, requirements(packages) as wanted:
        pip(["download", "--dest", fetched, "--no-deps", *options, *wanted], wait)
        for path in sorted(Path(fetched).iterdir()):
            try:
                _extract(path, folder)
            except zipfile.BadZipFile as error:
                raise OSError(f"{path.name} is damaged: {error}") from None
    for path in folder.rglob("*"):
        if path.is_dir():
            path.chmod(0o755)


def _extract(wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            is_program = (member.external_attr >> 16) & stat.S_IXUSR  # `extract` does not keep modes.
            Path(archive.extract(member, folder)).chmod(0o755 if is_program or member.is_dir() else 0o644)
