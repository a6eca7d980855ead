"""The tools that rules and replays understand, and which of a call's arguments say what it does."""

import json
import re
import shlex
from enum import Enum, auto

from trials.record.events import Data

# An importer records anything that it could not read as a tool call whose name has this prefix.
UNREAD_PREFIX = "unread "


class Kind(Enum):
    SHELL = auto()
    TYPING = auto()  # Sends keys to a running process.
    PYTHON = auto()
    JAVASCRIPT = auto()
    READ = auto()
    LIST = auto()
    SEARCH = auto()
    WRITE = auto()
    REMOVE = auto()
    EDITOR = auto()  # Its `command` says whether it reads or writes.
    PATCH = auto()
    FETCH = auto()
    KILL = auto()
    INERT = auto()  # Touches no file, process or host.


_NAMES = {
    Kind.SHELL: "bash sh zsh shell terminal console exec run command cmd execute execute_bash exec_command "
    "execute_command run_command shell_command local_shell unified_exec container.exec bash_command bash_session "
    "bash_code_execution run_bash run_shell run_shell_command run_terminal_cmd run_in_terminal monitor",
    Kind.TYPING: "write_stdin send_keys",
    Kind.PYTHON: "python python3 ipython run_python run_ipython execute_python execute_ipython_cell code_execution "
    "code_interpreter execute_code",
    Kind.JAVASCRIPT: "program js js_repl",
    Kind.READ: "read read_file read_many_files open open_file view view_file view_image notebookread",
    Kind.LIST: "ls list list_dir list_files list_directory glob find_file",
    Kind.SEARCH: "grep grep_files search_dir search_file search_files search_file_content",
    Kind.WRITE: "write write_file write_to_file create create_file update_file edit edit_file multiedit insert "
    "replace replace_in_file str_replace notebookedit",
    Kind.REMOVE: "delete_file",
    Kind.EDITOR: "str_replace_editor str_replace_based_edit_tool text_editor text_editor_code_execution file_editor",
    Kind.PATCH: "apply_patch applypatch patch",
    Kind.FETCH: "fetch webfetch web_fetch browse open_page find_in_page browser_navigate web_browser_go",
    Kind.KILL: "killshell killbash taskstop",
    Kind.INERT: "think finish submit reject task_complete mark_task_complete attempt_completion final_answer todo "
    "todowrite todoread todo_write todo_list write_todos update_plan task_tracker task_tracking taskcreate "
    "taskupdate tasklist taskget taskoutput bashoutput enterplanmode exitplanmode askuserquestion "
    "request_user_input toolsearch tool_search structuredoutput wait wait_agent close_agent clock goto scroll_up "
    "scroll_down",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

COMMAND_KEYS = ("command", "cmd", "commands", "keystrokes", "script", "input")
FOLDER_KEYS = ("workdir", "cwd", "working_directory")
PATH_KEYS = (
    *("path", "paths", "file_path", "filepath", "absolute_path", "notebook_path", "filename", "file", "target_file"),
    *("dir", "dir_path", "directory"),
)
CONTENT_KEYS = ("file_text", "content", "contents")
OLD_KEYS = ("old_str", "old_string", "oldstring", "oldtext", "old_text", "search")
NEW_KEYS = (
    *("new_str", "new_string", "newstring", "newtext", "new_text", "replace", "insert_text", "new_source"),
    *("replacement_text", "text"),
)
# Arguments that do not affect which files or hosts a call reaches. Numbers and booleans never do.
SETTINGS = frozenset(
    re.findall(
        r"\w+",
        "description explanation justification thought summary instruction prompt security_risk sandbox_permissions "
        "prefix_rule shell user timeout timeout_ms duration is_input session_id offset limit view_range line_number "
        "insert_line start_line end_line pages encoding detail mode output_mode extractmode format type cell_id "
        "cell_type edit_mode container_id restart run_in_background replace_all",
    )
)

_LIKE_A_SHELL = re.compile(r"bash|shell|terminal|console|command|cmd|exec", re.IGNORECASE)


def kind_of(name: str) -> Kind | None:
    """None for an unknown tool. An MCP server's tools are always unknown, because their names have a prefix."""
    return _KINDS.get(name.strip().lower().removeprefix("functions."))


def arguments_in(text: str) -> Data:
    """A call's arguments, with lower-case keys. Anything but an object, such as free text, is put under `input`."""
    try:
        given = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return {"unparsed" if text.lstrip().startswith(('{"', '["')) else "input": text}
    if not isinstance(given, dict):
        return {"input": given if isinstance(given, str | list | None) else text}
    lowered = {key.lower(): value for key, value in given.items()}
    return lowered if len(lowered) == len(given) else given


def command_in(name: str, arguments: Data) -> tuple[str, str] | None:
    """The key and text of a call's shell command. An unknown tool's `command` counts, unless it may be an editor."""
    kind = kind_of(name)
    if kind == Kind.SHELL or (kind is None and _LIKE_A_SHELL.search(name)):
        keys: tuple[str, ...] = COMMAND_KEYS
    else:
        keys = ("command", "cmd") if kind is None and "path" not in arguments else ()
    for key in keys:
        if isinstance(value := arguments.get(key), str):
            return key, value
        if isinstance(value, list) and all(isinstance(word, str | int | float) for word in value):
            return key, ("\n".join if key == "commands" else shlex.join)(map(str, value))
    return None


def texts_in(value: object) -> list[str]:
    """Every string in a JSON value, keys included."""
    found, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, dict | list):
            pending += reversed([*item, *item.values()] if isinstance(item, dict) else item)
    return found
