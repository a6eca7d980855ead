from argparse import ArgumentParser
from pathlib import Path
from typing import Any, get_args

from trials.exchange.exporting import Export, ExportError, Format
from trials.lib.commands import BadInput, BaseCommand, Failed
from trials.lib.text import number_of


class Command(BaseCommand):
    help = "Write a trial or a run as ATIF, an Inspect log or CSV."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("subject", metavar="TRIAL|RUN")
        parser.add_argument("--format", choices=get_args(Format), required=True)
        parser.add_argument(
            "--output", metavar="PATH", type=Path, required=True, help="for a run as ATIF, a folder or a .zip"
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, subject: str, format: Format, output: Path, json: bool, **options: Any) -> None:
        if (export := Export.find(subject)) is None:
            raise BadInput(f"there is no run or trial {subject}")
        if output.is_dir() and format != "atif":
            output /= export.file_name(format)
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            export.write(format, output)
        except ExportError as error:
            raise Failed(str(error)) from None
        except OSError as error:
            raise BadInput(f"{output}: {error.strerror}") from None
        if json:
            self.print_json({"trials": len(export.trial_ids), "output": str(output)})
        else:
            self.say(f"Wrote {number_of(len(export.trial_ids), 'trial')} to {output}.")
