"""Starts one sandbox on Docker. All traffic uses the warden's attach stream, so the engine may be remote."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from docker.types import LogConfig

from sandbox.backends.docker import controllers, engine, images
from sandbox.backends.docker.agent_image import with_packages
from sandbox.backends.docker.agent_volume import volume_with
from sandbox.backends.docker.client import AttachStream
from sandbox.backends.docker.layout import layout_of
from sandbox.backends.docker.task_image import task_image
from sandbox.spec import AGENT_PROGRAM_FOLDER, HOSTNAME, USER_ID, Data, Interrupted, Spec
from sandbox.warden.protocol import IDLE_COMMAND

# The warden's capabilities. A command keeps none, or as root those in `sandbox.warden.process.container`.
CAPABILITIES = (
    "SYS_PTRACE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "SYS_CHROOT",
    "SETUID",
    "SETGID",
    "SETPCAP",
    "KILL",
    "NET_BIND_SERVICE",
    "NET_ADMIN",
    "LEASE",
    "SYS_NICE",
)
IDLE_USER = "65534:65534"
# Docker's own list, and the warden's folder.
_READ_ONLY_IN_PROC = ("/proc/1", "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger")

_FRAME_HEADER = struct.Struct("!B3xI")  # Docker multiplexes stdout and stderr: a channel, padding and a size.
_STDOUT_CHANNEL = 1


class DockerConnection:
    def __init__(self, spec: Spec, should_stop: Callable[[], bool]) -> None:
        self._spec = spec
        self._should_stop = should_stop
        self.containers: list[str] = []
        self._stream: AttachStream | None = None
        self._stderr = b""
        self._read_error = ""
        warden = images.own_image("warden", spec.progress, should_stop)
        task = task_image(spec, should_stop)
        final_image, self._binds = task, []
        if spec.packages and spec.packages.unpack_only:
            volume = volume_with(spec.packages, spec, task, warden, should_stop)
            self._binds.append(f"{volume}:{AGENT_PROGRAM_FOLDER}:ro,nocopy")
        elif spec.packages:
            final_image = with_packages(task, spec.packages, spec.progress, should_stop)
        settings = task.get("Config") or {}
        self._layout = layout = layout_of(spec, task, should_stop)
        self._is_like_docker = bool(spec.user or spec.writable_image)  # Commands expect an ordinary container.
        self.entries = layout.entries
        has_memory_cgroup = not controllers.is_missing("MemoryLimit")
        self.metadata: Data = {
            "backend": "docker",
            "memory_limit": "cgroup" if has_memory_cgroup else "watched",
            "image": task["Name"],
            "image_digest": task["Id"],
        }
        if final_image is not task:
            self.metadata["scaffold_digest"] = final_image["Id"]
        elif spec.packages:
            self.metadata["packages"] = list(spec.packages.names)
        if task.get("RepoDigests"):
            self.metadata["repo_digests"] = task["RepoDigests"]
        variables = (pair.partition("=") for pair in settings.get("Env") or ())
        self.config: Data = {
            "namespaces": "container",
            "own_user_id": USER_ID,
            "user": layout.user,
            "image_user": layout.image_user,
            "allows_setuid": layout.allows_setuid,
            "has_disk_quota": spec.writable_image,
            "folder": layout.workdir,
            "entrypoint": settings.get("Entrypoint") or [],
            "image_command": settings.get("Cmd") or [],
            "healthcheck": settings.get("Healthcheck"),
            "cpu_quota": spec.limits.cpus,
            "has_memory_cgroup": has_memory_cgroup,
            "environment": {name: value for name, _, value in variables},
        }
        if layout.account:
            self.config["account"] = layout.account
        if controllers.is_missing("PidsLimit"):
            self.config["process_limit"] = spec.limits.processes
        for warning in controllers.warnings():
            self._warn(warning)
        try:
            with engine.explained("start the warden"):
                self._start_warden(warden["Id"])
            with engine.explained(f"start /bin/sh in the image {task['Name']}"):
                self._start_idler(final_image["Id"])
            self._check_stop()
        except BaseException:
            self.close()
            raise

    def _check_stop(self) -> None:
        """Called between calls to the engine, each of which can take a second on a busy machine."""
        if self._should_stop():
            raise Interrupted

    def _create(self, image: str, options: Data, read_only_paths: Sequence[str] = (), **host: Any) -> str:
        """Create a container that removes itself on exit, so that none is left even if this process is killed."""
        self._check_stop()
        api = engine.api()
        # Otherwise the engine would log the whole attach stream to disk.
        no_logging = LogConfig(type=LogConfig.types.NONE)
        config = api.create_host_config(auto_remove=True, cap_drop=["ALL"], log_config=no_logging, init=False, **host)
        if read_only_paths:
            config["ReadonlyPaths"] = list(read_only_paths)
        common = {"stdin_open": True, "labels": {engine.LABEL: self._spec.label}, "healthcheck": {"test": ["NONE"]}}
        created = api.create_container(image, host_config=config, use_config_proxy=False, **common, **options)
        self.containers.append(created["Id"])
        for warning in created.get("Warnings") or ():  # An engine that cannot set a limit drops it, and only warns.
            self._warn(warning)
            if "memory limit capabilities" in warning:
                self.metadata["memory_limit"] = "watched"
        self._check_stop()
        return str(created["Id"])

    def _warn(self, warning: str) -> None:
        self.metadata["warnings"] = sorted({*self.metadata.get("warnings", ()), warning})
        controllers.log_once(warning)

    def _start_warden(self, image: str) -> None:
        allows_setuid = self._layout.allows_setuid
        warden = self._create(
            image,
            # Not detached, so the warden's stdin closes when this process exits.
            {"hostname": HOSTNAME, "user": "0:0"},
            network_mode="none",
            cap_add=[*CAPABILITIES, *["SYS_ADMIN"] * allows_setuid],
            # Docker's seccomp filter would refuse `mount` and the like before the warden saw the attempt. Each command
            # gets the warden's own filter, under which such calls are recorded and then refused.
            security_opt=["seccomp=unconfined", *["no-new-privileges"] * (not allows_setuid)],
            sysctls={"net.ipv4.ip_unprivileged_port_start": "0" if self._is_like_docker else "1024"},
            **controllers.for_warden(self._spec.limits, self._layout.tmpfs_mb),
        )
        self._stream = AttachStream(engine.api(), warden)
        engine.api().start(warden)

    def _start_idler(self, image: str) -> None:
        """Start the idle container, whose only job is to provide the task image's file system."""
        warden = f"container:{self.containers[0]}"
        idler = self._create(
            image,
            {"entrypoint": list(IDLE_COMMAND), "command": [], "user": IDLE_USER, "detach": True, "working_dir": "/"},
            # Root owns the warden's files in /proc, and those whose modes the host shares.
            read_only_paths=("/proc",) if self._is_like_docker else _READ_ONLY_IN_PROC,
            network_mode=warden,
            pid_mode=warden,
            read_only=not self._spec.writable_image,
            tmpfs=self._layout.tmpfs,
            binds=self._binds,
            security_opt=["no-new-privileges"],
            **controllers.for_idler(),
        )
        engine.api().start(idler)

    def send(self, data: bytes) -> None:
        assert self._stream
        self._stream.send(data)

    def receive(self) -> bytes:
        assert self._stream
        while header := self._read_exactly(_FRAME_HEADER.size):
            channel, size = _FRAME_HEADER.unpack(header)
            data = self._read_exactly(size)
            if channel != _STDOUT_CHANNEL:
                self._stderr = (self._stderr + data)[-2000:]
            elif data:
                return data
        self._stream.close()
        return b""

    def _read_exactly(self, size: int) -> bytes:
        """Read exactly `size` bytes. Returns b"" if the stream ends or fails first."""
        assert self._stream
        data = b""
        try:
            while len(data) < size and (more := self._stream.receive(size - len(data))):
                data += more
        except OSError as error:
            self._read_error = f" ({error})"
        return data if len(data) == size else b""

    def exit_message(self) -> str:
        if stderr := self._stderr.decode(errors="replace").strip():
            return stderr
        if engine.ran_out_of_memory(self.containers[0]):
            return "its container ran out of memory"
        return f"its container was killed, or the engine stopped{self._read_error}"

    def close(self) -> None:
        if self._stream:
            self._stream.shutdown()
        engine.remove_together(self.containers)
