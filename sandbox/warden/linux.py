"""ctypes bindings for the Linux system calls that the standard library lacks, and helpers for ptrace and /proc."""

import ctypes
import os
import signal
import struct

PTRACE_POKEUSER, PTRACE_CONT, PTRACE_SYSCALL = 6, 7, 24
PTRACE_GETEVENTMSG, PTRACE_GETREGSET, PTRACE_SETREGSET = 0x4201, 0x4204, 0x4205
PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_LISTEN, PTRACE_GET_SYSCALL_INFO = 0x4206, 0x4207, 0x4208, 0x420E
PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 4, 22, 24, 38
AT_FDCWD = -100
PATH_MAX = 4096
WAIT_FOR_ALL = 0x40000000  # __WALL: threads and clones, as well as ordinary children.
GENERAL_REGISTERS = 1  # NT_PRSTATUS

_OPENAT2, _PIDFD_GETFD = 437, 438  # Calls from 424 on have one number on every architecture.
_PAGE, _USUAL_PATH_BYTES = 4096, 256
_CAPABILITY_VERSION = 0x20080522
_RAX, _RDI, _ORIG_RAX = 10 * 8, 14 * 8, 15 * 8  # Offsets of x86-64 registers.
_ARM_CALL_NUMBER = 0x404  # NT_ARM_SYSTEM_CALL
_SYSCALL_INFO = struct.Struct("B3xIQQQ6Q")
_NO_LINKS = struct.pack("QQQ", os.O_PATH | os.O_CLOEXEC, 0, 4)  # Flags, mode, RESOLVE_NO_SYMLINKS.
_OFTEN_IGNORED = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGTERM, signal.SIGXFSZ)
_MACHINE = os.uname().machine

_word = ctypes.c_ulong
_NO_LINKS_SIZE = _word(len(_NO_LINKS))
_libc = ctypes.PyDLL(None, use_errno=True)  # PyDLL keeps the GIL, which is faster: the warden has one thread.
_libc.ptrace.argtypes = [_word] * 4
_libc.ptrace.restype = ctypes.c_long
_libc.prctl.argtypes = [ctypes.c_int] + [_word] * 4
_libc.process_vm_readv.argtypes = [ctypes.c_int, ctypes.c_char_p, _word, ctypes.c_char_p, _word, _word]
_libc.process_vm_readv.restype = ctypes.c_ssize_t
_libc.process_vm_writev.argtypes = _libc.process_vm_readv.argtypes
_libc.process_vm_writev.restype = ctypes.c_ssize_t
_libc.signal.argtypes = [ctypes.c_int, ctypes.c_void_p]
_libc.sigprocmask.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p]
_libc.setns.argtypes = [ctypes.c_int] * 2
_scratch = ctypes.create_string_buffer(_PAGE)
_SCRATCH = ctypes.addressof(_scratch)
_scratch_bytes = memoryview(_scratch).cast("B")
_VECTOR = struct.Struct("QQ")  # An address and a size.
_SCRATCH_VECTOR = _VECTOR.pack(_SCRATCH, _PAGE)


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def signed(word: int) -> int:
    """A C `int` argument, as the kernel reads it from a register."""
    return (word + 0x80000000 & 0xFFFFFFFF) - 0x80000000


def ptrace(request: int, tid: int, address: int = 0, data: int = 0) -> None:
    if _libc.ptrace(request, tid, address, data) < 0:
        _checked(-1)


def prctl(option: int, first: int = 0, second: int = 0) -> None:
    _checked(_libc.prctl(option, first, second, 0, 0))


def drop_bounding_set(kept: tuple[int, ...] = ()) -> None:
    for capability in range(64):
        try:
            if capability not in kept:
                prctl(PR_CAPBSET_DROP, capability)
        except OSError:  # Past the last capability that this kernel has.
            return


def clear_inheritable_capabilities() -> None:
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _checked(_libc.capget(header, sets))
    sets[2] = sets[5] = 0  # Effective, permitted and inheritable, for the low and then the high 32 capabilities.
    _checked(_libc.capset(header, sets))


def fork() -> int:
    """Unlike `os.fork`, this writes to almost no memory afterwards. The caller must have only one thread."""
    return _checked(_libc.fork())


def setns(descriptor: int) -> None:
    _checked(_libc.setns(descriptor, 0))


def remount(path: str, options: str) -> None:
    nosuid_nodev_remount = 2 | 4 | 32
    _checked(_libc.mount(None, path.encode(), None, _word(nosuid_nodev_remount), options.encode()))


def child_signal_descriptor() -> int:
    """Block SIGCHLD and return a descriptor that is readable while one is pending."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})
    mask = struct.pack("Q120x", 1 << (signal.SIGCHLD - 1))
    return _checked(_libc.signalfd(-1, mask, os.O_NONBLOCK | os.O_CLOEXEC))


def reset_signals() -> None:
    """Reset ignored and blocked signals, which a command would otherwise inherit from the warden across exec."""
    for number in (*_OFTEN_IGNORED, signal.SIGCHLD):
        _libc.signal(number, None)
    _libc.sigprocmask(signal.SIG_SETMASK, bytes(128), None)


def install_filter(program: bytes, *, allows_setuid: bool) -> None:
    """With `allows_setuid`, the caller needs CAP_SYS_ADMIN."""
    code = ctypes.create_string_buffer(program, len(program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(code)))
    if not allows_setuid:
        prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, 2, ctypes.addressof(header))


def event_message(tid: int) -> int:
    ptrace(PTRACE_GETEVENTMSG, tid, 0, _SCRATCH)
    return int(struct.unpack_from("Q", _scratch)[0])


def call_entry(tid: int) -> tuple[int, int, tuple[int, ...]]:
    """The architecture, number and arguments of the call at which a thread is stopped."""
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, _SYSCALL_INFO.size, _SCRATCH)
    fields = _SYSCALL_INFO.unpack_from(_scratch)
    return fields[1], fields[4], fields[5:]


def call_result(tid: int) -> int:
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, _SYSCALL_INFO.size, _SCRATCH)
    return int(struct.unpack_from("q", _scratch, 24)[0])


def read_registers(tid: int, register_set: int, max_bytes: int) -> bytes:
    buffer = ctypes.create_string_buffer(max_bytes)
    vector = (_word * 2)(ctypes.addressof(buffer), max_bytes)
    ptrace(PTRACE_GETREGSET, tid, register_set, ctypes.addressof(vector))
    return buffer.raw[: vector[1]]


def _write_registers(tid: int, register_set: int, content: bytes) -> None:
    """Registers beyond the end of `content` keep their values."""
    buffer = ctypes.create_string_buffer(content)
    vector = (_word * 2)(ctypes.addressof(buffer), len(content))
    ptrace(PTRACE_SETREGSET, tid, register_set, ctypes.addressof(vector))


def set_first_argument(tid: int, value: int) -> None:
    """Replace the first argument of the system call at which a thread is stopped."""
    if _MACHINE == "x86_64":
        ptrace(PTRACE_POKEUSER, tid, _RDI, value)
    else:
        _write_registers(tid, GENERAL_REGISTERS, struct.pack("q", value))


def skip_call(tid: int, result: int) -> None:
    """Skip the call at which a thread is stopped, and make it return `result`."""
    if _MACHINE == "x86_64":
        ptrace(PTRACE_POKEUSER, tid, _ORIG_RAX, -1)
        ptrace(PTRACE_POKEUSER, tid, _RAX, result)
    else:  # On arm64, one register holds the first argument and then the result.
        set_first_argument(tid, result)
        _write_registers(tid, _ARM_CALL_NUMBER, struct.pack("i", -1))


def refuse_call(tid: int, error: int) -> None:
    skip_call(tid, -error)


def read_memory(tid: int, address: int, size: int) -> bytes:
    remote = _VECTOR.pack(address, min(size, _PAGE))
    return bytes(_scratch_bytes[: _checked(_libc.process_vm_readv(tid, _SCRATCH_VECTOR, 1, remote, 1, 0))])


def write_memory(tid: int, address: int, content: bytes) -> None:
    buffer = ctypes.create_string_buffer(content)
    local, remote = (struct.pack("QQ", start, len(content)) for start in (ctypes.addressof(buffer), address))
    _checked(_libc.process_vm_writev(tid, local, 1, remote, 1, 0))


def read_string(tid: int, address: int) -> str:
    """A C string from a thread's memory. Reads stop at page ends: the next page may be unmapped."""
    text = read_memory(tid, address, min(_PAGE - address % _PAGE, _USUAL_PATH_BYTES))
    while b"\0" not in text and len(text) < PATH_MAX:
        start = address + len(text)
        text += read_memory(tid, start, _PAGE - start % _PAGE)
    return text.partition(b"\0")[0].decode(errors="surrogateescape")


def borrow_descriptor(pid: int, descriptor: int) -> int:
    """Duplicate another process's file descriptor into this process. The caller closes it."""
    pidfd = os.pidfd_open(pid)
    try:
        return _checked(_libc.syscall(_PIDFD_GETFD, pidfd, descriptor, 0))
    finally:
        os.close(pidfd)


def stat_without_links(folder: int, path: str) -> os.stat_result:
    """Fails with ELOOP if the path leads through a symbolic link, or ends in one."""
    name = path.encode(errors="surrogateescape")
    descriptor = _checked(_libc.syscall(_OPENAT2, folder, name, _NO_LINKS, _NO_LINKS_SIZE))
    try:
        return os.fstat(descriptor)
    finally:
        os.close(descriptor)


def read_proc(tid: int, name: str, limit: int = 16384) -> bytes:
    descriptor = os.open(f"/proc/{tid}/{name}", os.O_RDONLY)
    try:
        return os.read(descriptor, limit)
    finally:
        os.close(descriptor)


def proc_field(table: bytes, name: str) -> list[bytes]:
    """The values on one `Name: value` line of a file such as /proc/PID/status."""
    return table.partition(b"\n" + name.encode() + b":")[2].partition(b"\n")[0].split()
