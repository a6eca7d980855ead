"""Translates the sandbox configuration of an Inspect sample: an image, a Dockerfile or a one-service compose file."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from escapement._messages import Data
from sandbox.backends.docker.builds.context import Ignored
from sandbox.backends.docker.builds.dockerfile import Dockerfile
from sandbox.spec import FROM_IMAGE, Build, image_name
from scenarios.documents import Document
from scenarios.errors import ScenarioError, Unsupported
from scenarios.fields import plantable
from scenarios.harbor.compose import MainService, main_service
from scenarios.harbor.container import Container
from scenarios.harbor.folder import MAX_TEXT_BYTES
from scenarios.harbor.variables import NotGiven
from scenarios.source import IGNORED_NAMES
from scenarios.task_folder import TaskFolder
from scenarios.trees import Tree, TreeFile, in_order, moved
from trials.engine.sandbox_spec import entry_of

_AS_DOCKER_RUNS_IT = {"workdir": FROM_IMAGE, "user": FROM_IMAGE, "writable": True, "entrypoint": True}
# Harbor's tasks do not depend on these, but an Inspect task may.
_NOT_HONOURED = ("hostname", "ports", "tmpfs")
_LIKE_A_FILE = re.compile(r"^[./~]|\.ya?ml$|dockerfile", re.IGNORECASE)


def container_of(config: str | Data, variables: Mapping[str, str], left_out: Sequence[Path]) -> Container:
    """No folder of `left_out` enters a build. Raises ScenarioError."""
    if not isinstance(config, str):
        return _from_compose("the compose configuration", json.dumps(config).encode(), None, variables, left_out)
    if (path := Path(config)).is_file():
        if path.suffix.lower() not in (".yaml", ".yml"):
            return _container(MainService(dockerfile=path.name), path.parent, left_out)
        content = TaskFolder((real := path.resolve()).parent).content(real.name, MAX_TEXT_BYTES)
        return _from_compose(config, content, path.parent, variables, left_out)
    try:
        if not _LIKE_A_FILE.search(config):
            return _container(MainService(image=image_name(config)), Path(), left_out)
    except ValueError as problem:
        raise ScenarioError(config, f"no such file; for an image, {problem}") from None
    raise ScenarioError(config, "no such file")


def _from_compose(
    label: str, content: bytes, folder: Path | None, variables: Mapping[str, str], left_out: Sequence[Path]
) -> Container:
    document = Document(label, content, "services:")
    if not isinstance(services := document.data.get("services"), dict) or not services:
        raise ScenarioError(label, "it has no `services`")
    name = "default" if "default" in services else next(iter(services))
    if folder is None:  # Inspect has made the build's context an absolute path.
        build = services[name].get("build") or {}
        build = {"context": build} if isinstance(build, str) else build
        folder = Path(build.get("context", "."))
        if build:
            services[name]["build"] = build | {"context": "."}
    try:
        service = main_service(document, variables, name)
    except NotGiven as problem:
        raise ScenarioError(label, f"it needs the variable {problem.name}, which is not set") from None
    service.unsupported += [f"the compose file's `{key}`" for key in _NOT_HONOURED if key in service.keys]
    if service.unsupported:
        raise Unsupported(label, f"not supported: {'; '.join(dict.fromkeys(service.unsupported))}")
    if not (service.image or service.dockerfile):
        raise ScenarioError(label, f"the service `{name}` has neither an `image` nor a `build`")
    if not {"command", "entrypoint"} & service.keys:
        service.settings["image_command"] = True
    return _container(service, folder, left_out)


def _container(service: MainService, folder: Path, left_out: Sequence[Path]) -> Container:
    environment = _AS_DOCKER_RUNS_IT | service.settings | {"dockerfile": service.dockerfile}
    context = _build_context(folder / service.dockerfile, left_out) if service.dockerfile else ()
    mounted = [file for target, path in service.mounts.items() for file in _mounted(folder, path, target)]
    # Beside a build, a compose file's `image` is only the name that the result gets.
    return Container(None if context else service.image, environment, context, in_order(mounted), service.command)


def _mounted(folder: Path, path: str, target: str) -> Tree:
    try:
        target = plantable(target)
    except ValueError as problem:
        raise ScenarioError(str(folder), str(problem), place=f"volumes: {target}") from None
    if not (source := (folder / path).resolve()).exists():
        return (TreeFile.folder(target),)
    return moved(tuple(TaskFolder(source.parent).tree(source.name)), source.name, target)


def _build_context(dockerfile: Path, left_out: Sequence[Path]) -> Tree:
    """Only what the Dockerfile may copy. The folder is often a whole project, whose other files keep changing."""
    folder, name = TaskFolder(dockerfile.parent), dockerfile.name
    own = [folder.item(name), *map(folder.item, filter(folder.has, (".dockerignore", f"{name}.dockerignore")))]
    build = Build("", lambda: map(entry_of, own), name)
    ignored, is_copied = Ignored.of(build), _copied_by(Dockerfile.of(build))
    takes_back = not all(leaves_out for _, leaves_out in ignored.patterns)
    skipped = {path.resolve() for path in left_out}

    def is_left_out(item: TreeFile) -> bool:
        if posixpath.basename(item.path) in IGNORED_NAMES or (dockerfile.parent / item.path).resolve() in skipped:
            return True
        return item.path in ignored and not (takes_back and item.kind == "folder")

    tops = [path.name for path in dockerfile.parent.iterdir() if is_copied(path.name)]
    kept = [top for top in tops if not is_left_out(TreeFile.folder(top))]
    return in_order([*(item for top in kept for item in folder.tree(top, is_left_out)), *own])


def _copied_by(dockerfile: Dockerfile) -> Callable[[str], bool]:
    """A test for the names at the top of the context that an instruction may use."""
    patterns = []
    for instruction in dockerfile.instructions:
        flags = " ".join(instruction.flags)
        if instruction.keyword in ("COPY", "ADD") and "--from=" not in flags:
            is_list = instruction.rest.startswith("[")
            sources = (re.findall(r'"([^"]*)"', instruction.rest) if is_list else instruction.rest.split())[:-1]
            tops = (posixpath.normpath(source).lstrip("/").partition("/")[0] for source in sources)
            patterns += ["*" if top in ("", ".", "..") or re.search(r"[$\\'\"]", top) else top for top in tops]
        elif "--mount" in flags:
            patterns.append("*")
    return lambda name: any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
