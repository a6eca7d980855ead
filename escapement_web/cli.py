"""The `escapement` command. `python manage.py` is the same."""

import gc
import os
import sys
from typing import NoReturn

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.db import DatabaseError

from trials.lib.text import visible

_OBJECTS_PER_COLLECTION = 20_000  # At Python's default of 700, garbage collection takes a sixth of start-up time.


def _fail(message: str, status: int) -> NoReturn:
    print(f"escapement: {visible(message)}", file=sys.stderr)
    sys.exit(status)


def _own_commands() -> dict[str, str]:
    return {name: app for name, app in get_commands().items() if app.startswith(("trials", "escapement_web"))}


def _usage() -> str:
    lines = [
        f"  {name.replace('_', '-'):<17}{load_command_class(app, name).help}"
        for name, app in sorted(_own_commands().items())
    ]
    return "\n".join(["usage: escapement COMMAND [options]", "", *lines, "", "`escapement COMMAND --help` says more."])


def _dispatch(arguments: list[str]) -> None:
    if arguments in (["--version"], ["version"]):
        from escapement import __version__

        print(__version__)
        return
    django.setup()
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        print(_usage())
        return
    name = arguments[0].replace("-", "_") if arguments[0][:1] != "-" else arguments[0]
    if name not in (*get_commands(), "help"):
        _fail(f"unknown command `{arguments[0]}`\n\n{_usage()}", 2)
    if name not in (*_own_commands(), "help", "migrate", "makemigrations"):
        from trials.lib.database import ensure_migrated

        ensure_migrated()
    execute_from_command_line(["escapement", name, *arguments[1:]])


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    os.environ["DJANGO_SETTINGS_MODULE"] = "escapement_web.settings"
    try:
        _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except ImproperlyConfigured as error:
        _fail(str(error), 2)
    except DatabaseError as error:
        _fail(f"the database cannot be used: {str(error).strip()}", 1)
    except BrokenPipeError:  # As in `escapement events TRIAL | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        sys.exit(130)
