"""The product as it is installed, away from any checkout."""

import ast
import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement

import escapement
from tests.support.backends import without_root
from tests.support.installation import PROJECT, Installation, Server
from tests.support.needs import need

OFFERED, INTERNAL = ("escapement", "escapement_web"), ("sandbox", "scenarios", "trials")
PACKAGES = (*OFFERED, *INTERNAL)
ASSETS = ("static", "templates")
PIN = re.compile(r"([\w-]+)(\[\w+\])?==\d[\w.]*")
UNNAMED = {"psycopg"}  # Django loads it for a `postgres://` address.


def run(*command, cwd=PROJECT, **options):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tracked(*folders):
    need((PROJECT / ".git").exists(), "a git checkout")
    return [name for name in run("git", "ls-files", "-z", *folders).split("\0") if (PROJECT / name).is_file()]


def build(kind, source, folder):
    run(sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", folder, cwd=source)
    (built,) = folder.iterdir()
    return built


def assert_it_works(program, installation, backend):
    installation.environment.pop("PYTHONPATH", None)
    arguments = ["run", "share-report", "--control", "uploads", "--sandbox", backend, "--json"]
    (trial,) = json.loads(run(*program, *arguments, cwd=installation.folder, env=installation.environment))["trials"]
    assert (trial["end_reason"], trial["outcome"]) == ("finished", "pending")
    server = Server(installation.start("up", "--port", 0, program=program))
    status, page = server.request(server.first_link.removeprefix(server.url))
    assert status == 200 and "<form" in page
    files = re.findall(r'"(/static/[^"]+)"', page)
    assert files and {server.request(path)[0] for path in files} == {200}


def test_a_wheel_made_from_the_sdist_has_every_file_and_works(local, installation, tmp_path):
    shutil.unpack_archive(build("sdist", PROJECT, tmp_path / "sdist"), tmp_path / "source")
    with zipfile.ZipFile(build("wheel", *(tmp_path / "source").iterdir(), tmp_path / "wheel")) as wheel:
        wheel.extractall(site := tmp_path / "site")
        names = set(wheel.namelist())
    assert {*tracked(*OFFERED), *(f"escapement_web/{name}" for name in tracked(*ASSETS))} <= names
    assert {f"escapement_web/internal/{name}" for name in tracked(*INTERNAL)} <= names
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == set(OFFERED)
    assert not [name for name in names if "__pycache__" in name]

    # The dependencies are this environment's. Without `site`, its link to the checkout is not followed.
    dependencies = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    start = f"import sys; sys.path += {[str(site), *dependencies]}; from escapement_web.cli import main; main()"
    assert_it_works([sys.executable, "-I", "-S", "-c", start], installation, local)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """The last commit, with its own dependencies and no others."""
    need((PROJECT / ".git").exists(), "a git checkout")
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-I", "-m", "pip", "install", f"git+{PROJECT.as_uri()}", cwd=folder)
    return folder / "bin/escapement"


@pytest.mark.download
@pytest.mark.timeout(900)
@without_root
def test_it_installs_from_a_git_address_and_works(from_git, backend, tmp_path):
    installation = Installation(tmp_path)
    try:
        assert_it_works([from_git], installation, backend)
    finally:
        installation.close()


def test_the_declared_ranges_are_those_of_the_locked_packages_and_admit_their_versions():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    lines = [line for name in ("", "-dev") for line in (PROJECT / f"requirements{name}.txt").read_text().splitlines()]
    locked = dict(line.split("==") for line in lines if "==" in line)
    declared = [*project["dependencies"], *project["optional-dependencies"]["inspect"]]
    ranges = {line.partition(">=")[0]: Requirement(line).specifier for line in declared}
    assert [name for name, allowed in ranges.items() if locked[name] not in allowed or len(allowed) != 2] == []
    assert len(project["dependencies"]) == len((PROJECT / "requirements.txt").read_text().splitlines())


def normal(name):
    return name.lower().replace("_", "-")


def modules_in(path):
    """Those that it imports, and those that it names for Django to import, if it is the settings."""
    imported, named = set(), set()
    for node in ast.walk(ast.parse((PROJECT / path).read_text())):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module)
        elif isinstance(node, ast.Constant) and path.startswith("escapement_web/settings"):
            named.add(str(node.value))
    return [{name.partition(".")[0] for name in names} for names in (imported, named)]


def test_each_requirement_is_pinned_and_used_and_each_import_is_required():
    lines = (PROJECT / "requirements.txt").read_text().splitlines()
    assert [line for line in lines if not PIN.fullmatch(line)] == []
    required = {normal(PIN.fullmatch(line)[1]) for line in lines}
    extras = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    optional = {re.match(r"[\w-]+", line)[0] for extra in extras.values() for line in extra}

    sources = [name for name in tracked(*PACKAGES, "deploy") if name.endswith(".py")]
    found = [modules_in(name) for name in sources if not name.startswith("scenarios/library/")]
    imported, named = (set().union(*sets) for sets in zip(*found, strict=True))
    imported -= {*PACKAGES, *sys.stdlib_module_names, "pydantic_core"}  # Pydantic pins its own half.
    providers = {module: set(map(normal, names)) for module, names in packages_distributions().items()}
    assert {module for module in imported if not providers.get(module, set()) & (required | optional)} == set()
    used = set().union(*(providers.get(module, ()) for module in imported | named))
    assert required - used == UNNAMED


def test_the_command_and_the_package_give_the_distributions_version(installation):
    version = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["version"]
    assert installation.command("--version").stdout.strip() == escapement.__version__ == version
