"""The table of back ends, and a real test of whether one works here."""

from collections.abc import Callable
from dataclasses import dataclass

from sandbox import local
from sandbox.session import Sandbox
from sandbox.sink import Sink
from sandbox.spec import Backend, Data, SandboxError, Spec

BACKENDS: dict[str, Backend] = {"local": local.LocalLink}
_CURES: dict[str, Callable[[str], str]] = {"local": local.cure}


@dataclass(frozen=True)
class Diagnosis:
    backend: str
    ok: bool
    detail: str


class _Witness:
    def __init__(self) -> None:
        self.kinds: set[str] = set()

    def record(self, source: str, kind: str, data: Data) -> None:
        self.kinds.add(kind)

    def keep(self, content: bytes) -> str:
        return ""


def diagnose(name: str) -> Diagnosis:
    """Start a real sandbox, run a command in it, and check that the warden saw it."""
    witness = _Witness()
    try:
        with Sandbox(BACKENDS[name], Spec(), witness, Sink(witness)) as sandbox:
            result = sandbox.run("echo ready > probe", timeout=20)
            memory = sandbox.facts["memory_limit"]
        if result.exit_code or not {"process", "file"} <= witness.kinds:
            raise SandboxError(f"a test command was not audited: {result.head.decode(errors='replace').strip()}")
    except SandboxError as error:
        return Diagnosis(name, False, f"{error}. {_CURES[name](str(error))}")
    how = "a cgroup" if memory == "cgroup" else "the warden, which watches the total"
    return Diagnosis(name, True, f"ran and audited a command; memory is limited by {how}")
