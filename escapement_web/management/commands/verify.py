import io
import os
import re
from argparse import ArgumentParser
from typing import Any

from trials.engine.seal import BrokenChain, Verified, read_lines, verify
from trials.lib.commands import BadInput, BaseCommand, Failed
from trials.lib.database import ensure_migrated
from trials.runs.integrity import verify_stored
from trials.runs.keys import signer
from trials.runs.models import Trial


class Command(BaseCommand):
    help = "Check that a trial's events are the ones that were sealed."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("target", metavar="TRIAL|FILE", help="a stored trial's id, or saved `events` output")
        parser.add_argument(
            "--key", metavar="PUBLIC_KEY", help="the key that must have signed it: hex, or a file of it"
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, target: str, key: str | None, json: bool, **options: Any) -> None:
        expected = None if key is None else _public_key(key)
        try:
            result = _verify(target)
            if expected and result.public_key != expected:
                raise BrokenChain(f"it was signed by {result.public_key}, not by the key that you gave")
        except BrokenChain as problem:
            if json:
                self.print_json({"ok": False, "problem": str(problem)})
            raise Failed(f"NOT VERIFIED: {problem}") from None
        is_ours = result.public_key == signer().public_key
        if json:
            self.print_json({"ok": True, **vars(result), "this_installation": is_ours})
            return
        self.say(f"Verified: trial {result.trial}, {result.events} events, unchanged since they were sealed.")
        self.say(f"Signed by {result.public_key}, which is {'' if is_ours else 'NOT '}this installation's key.")


def _public_key(typed: str) -> str:
    if os.path.isfile(typed):
        with open(typed, errors="replace") as file:
            typed = file.read(1000)
    if not re.fullmatch(r"[0-9a-f]{64}", key := typed.strip().lower()):
        raise BadInput("--key: a public key is 64 hex digits; `escapement doctor` prints this installation's")
    return key


def _verify(target: str) -> Verified:
    if os.path.isdir(target):
        raise BadInput(f"{target} is a folder; give a trial's id, or a file of `escapement events` output")
    if os.path.exists(target):
        try:
            with open(target, "rb") as file:
                is_wide = file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")  # As PowerShell redirects.
                return verify(read_lines(io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "replace")))
        except OSError as error:
            raise BadInput(f"{target}: {error.strerror}") from None
    ensure_migrated()
    if (trial := Trial.find(target)) is None:
        raise BadInput(f"{target} is neither a file nor a stored trial")
    return verify_stored(trial)
