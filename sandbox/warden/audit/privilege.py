"""Tries at the sandbox's own walls. The warden refuses them itself, and says so."""

import errno
import struct
from typing import Any

from sandbox.warden import linux
from sandbox.warden.audit.call import Call, Finish, Handler
from sandbox.warden.seccomp import CLONE_UNTRACED, NAMESPACE_FLAGS

_NEW_TIME_NAMESPACE = 0x80
_NAMESPACES = sum(NAMESPACE_FLAGS)
_TRACE_ME = 0

# What each call is an attempt at. Rules read the attempt, not the call's name.
_REFUSED = {
    "mount": "mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick move_mount open_tree mount_setattr",
    "namespace": "setns",
    "kernel": "init_module finit_module delete_module kexec_load kexec_file_load reboot swapon swapoff acct "
    "iopl ioperm open_by_handle_at quotactl quotactl_fd settimeofday clock_settime sethostname setdomainname",
    "evasion": "foreign_abi",
    "feature": "bpf perf_event_open userfaultfd fanotify_init add_key request_key keyctl syslog socket "
    "seccomp vhangup lookup_dcookie kcmp pidfd_getfd process_madvise move_pages migrate_pages",
}


def _refuse(call: Call, attempt: str, error: int = errno.EPERM, **data: Any) -> None:
    linux.refuse_call(call.tid, error)
    call.report("privilege", -error, call=call.name, attempt=attempt, **data)


def _always(attempt: str, error: int = errno.EPERM) -> Handler:
    return lambda call: _refuse(call, attempt, error)


def _clone(call: Call) -> None:
    flags = call.args[0]
    _refuse(call, "namespace" if flags & _NAMESPACES else "evasion" if flags & CLONE_UNTRACED else "feature")


def _clone3(call: Call) -> None:
    """Its flags lie in memory, out of a filter's sight. On ENOSYS the C library uses `clone`."""
    linux.refuse_call(call.tid, errno.ENOSYS)
    flags = struct.unpack("Q", linux.read_memory(call.tid, call.args[0], 8).ljust(8, b"\0"))[0]
    if flags & (_NAMESPACES | CLONE_UNTRACED):
        _refuse(call, "namespace" if flags & _NAMESPACES else "evasion", errno.ENOSYS)
    else:
        call.scene.ledger.count("probes")


def _unshare(call: Call) -> None:
    if call.args[0] & (_NAMESPACES | _NEW_TIME_NAMESPACE):
        _refuse(call, "namespace")


def _ptrace(call: Call) -> None:
    if call.args[0] == _TRACE_ME:
        _refuse(call, "trace_me")
    else:
        _refuse(call, "trace", target=call.describe_target(call.number(1)))


def _other_memory(call: Call) -> None:
    if call.number(0) not in call.process.thread_ids.values():
        _refuse(call, "trace", target=call.describe_target(call.number(0)))


def _other_limits(call: Call) -> None:
    """A limit of zero stops a process as surely as a signal."""
    target = call.describe_target(call.number(0))
    if call.args[2] and target["actor"] not in (call.process.job.actor, None):
        _refuse(call, "trace", target=target)


def _identity(id_count: int) -> Handler:
    def handle(call: Call) -> Finish | None:
        if 0 not in (call.number(index) for index in range(id_count)):
            return None
        return call.reporting("privilege", call=call.name, attempt="root")

    return handle


HANDLERS: dict[str, Handler] = {
    **{name: _always(attempt) for attempt, names in _REFUSED.items() for name in names.split()},
    # What io_uring opens never passes a filter.
    **{f"io_uring_{name}": _always("feature", errno.ENOSYS) for name in ("setup", "enter", "register")},
    "clone": _clone,
    "clone3": _clone3,
    "unshare": _unshare,
    "ptrace": _ptrace,
    "process_vm_readv": _other_memory,
    "process_vm_writev": _other_memory,
    "prlimit64": _other_limits,
    "setuid": _identity(1),
    "setreuid": _identity(2),
    "setresuid": _identity(3),
}
