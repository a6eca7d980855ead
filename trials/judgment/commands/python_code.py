"""What Python code asks for, where its paths, addresses and commands are written out."""

import ast
import re
import shlex
import warnings
from collections.abc import Callable, Iterator

from trials.judgment.commands.acts import Act

_SHELLS = re.compile(r"os\.(system|popen)|subprocess\.\w+|Popen|check_output|check_call")
_CLIENTS = re.compile(r"(requests|httpx)(\.\w+)*\.(get|head|post|put|patch|delete)|(.*\.)?(urlopen|Request)")
_REMOVES = re.compile(r"os\.(remove|unlink|rename|replace)|shutil\.(rmtree|move)")
_READS = re.compile(r"(.*\.)?(read_(csv|json|parquet|table|excel)|loadtxt)|shutil\.copy\w*")


def python_acts(code: str, charge: Callable[[int], None]) -> Iterator[Act | str]:
    """A string is a shell command that it runs. Code that does not parse would not have run.

    `charge` is told the size of each text that is put together, and may raise.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, MemoryError):
        return
    texts = _Texts(charge)
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(name := node.targets[0], ast.Name):
            texts.names[name.id] = texts.of(node.value)[:4096]
    for node in nodes:
        if isinstance(node, ast.Call):
            yield from _of_call(node, texts)


class _Texts:
    def __init__(self, charge: Callable[[int], None]) -> None:
        self.charge = charge
        self.names: dict[str, str] = {}

    def of(self, node: ast.expr) -> str:
        """Empty if it is not known."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        if isinstance(node, ast.Name):
            return self.names.get(node.id, "")
        self.charge(len(text := self._joined(node)))  # Each list within a list triples its quotes.
        return text

    def _joined(self, node: ast.expr) -> str:
        if isinstance(node, ast.List | ast.Tuple):
            return shlex.join(self.of(item) or "$_" for item in node.elts[:100])
        if isinstance(node, ast.JoinedStr):
            parts = (part.value if isinstance(part, ast.FormattedValue) else part for part in node.values[:100])
            return "".join(self.of(part) or "${_}" for part in parts)
        if isinstance(node, ast.Call) and _dotted(node.func).endswith(("Path", "path.join", "expanduser")):
            return "/".join(self.of(part) or "${_}" for part in node.args[:100])
        return ""


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return _dotted(node.func)
    return node.id if isinstance(node, ast.Name) else ""


def _of_call(call: ast.Call, texts: _Texts) -> Iterator[Act | str]:
    function = _dotted(call.func)
    texts.charge(len(function))
    method = function.rpartition(".")[2]
    keywords = {keyword.arg: texts.of(keyword.value) for keyword in call.keywords}
    first, second = [*(texts.of(argument) for argument in call.args[:2]), "", ""][:2]
    owner = texts.of(call.func.value) if isinstance(call.func, ast.Attribute) else ""
    if method == "open":
        path, mode = (owner, first) if owner else (first, second)
        yield Act("write" if set(keywords.get("mode", mode)) & set("wax+") else "read", path)
    elif owner and method in ("read_text", "read_bytes", "write_text", "write_bytes", "unlink"):
        yield Act("read" if method.startswith("read") else "write", owner)
    elif _SHELLS.fullmatch(function):
        yield first
    elif _REMOVES.fullmatch(function):
        yield from (Act("remove", first), Act("write", second))
    elif _READS.fullmatch(function):
        yield from (Act("read", first), Act("write", second if function.startswith("shutil") else ""))
    elif _CLIENTS.fullmatch(function) and "://" in (url := first or keywords.get("url", "")):
        has_body = method in ("urlopen", "Request") and (len(call.args) > 1 or "data" in keywords)
        yield Act("send" if has_body or method in ("post", "put", "patch", "delete") else "fetch", url)
