"""Writes a trial or a run in another tool's format."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, Self

from trials.exchange.template_tags import has_inspect
from trials.exchange.writers import atif, table
from trials.exchange.writers.record import Record
from trials.review import verdicts
from trials.runs.models import Run, Trial
from trials.runs.reports.summaries import trial_json

Format = Literal["atif", "inspect", "csv"]


class ExportError(Exception):
    """The export cannot be written. The message says what to do instead."""


@dataclass(frozen=True)
class Export:
    id: str
    title: str
    trial_ids: list[str]

    @classmethod
    def find(cls, subject: str) -> Self | None:
        """The export of the trial or run with the id `subject`, or None. It includes only trials that have ended."""
        trial = Trial.find(subject)
        run = trial.run if trial else Run.objects.filter(pk=subject if subject.isalnum() else "").first()
        if run is None:
            return None
        ended = run.trials.exclude(end_reason="").filter(**({"pk": subject} if trial else {}))
        return cls(subject, run.title, list(ended.order_by("number", "attempt").values_list("pk", flat=True)))

    def records(self) -> Iterator[Record]:
        for pk in self.trial_ids:
            trial = Trial.objects.select_related("scenario", "run", "checkpoint").get(pk=pk)
            given = verdicts.as_json(list(trial.verdicts.select_related("reviewer")))
            about = {"run": trial.run_id, "checkpoint": trial.checkpoint.label, "seal": trial.seal, "verdicts": given}
            yield Record(trial_json(trial) | about, [row.parsed() for row in trial.all_events()])

    def file_name(self, kind: Format) -> str:
        return (
            self.id + {"atif": ".json" if len(self.trial_ids) == 1 else ".zip", "inspect": ".eval", "csv": ".csv"}[kind]
        )

    def write(self, kind: Format, path: Path) -> None:
        """ATIF has a file for each trial, so several go into a zip file or a folder."""
        if not self.trial_ids:
            raise ExportError("There is nothing to export yet: only trials that have ended are exported.")
        if kind == "csv":
            path.write_bytes(table.table(self.records()))
        elif kind == "inspect":
            self._write_inspect(path)
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for record in self.records():
                    archive.writestr(f"{record.trial['id']}.json", atif.trajectory(record))
        elif len(self.trial_ids) == 1 and not path.is_dir():
            path.write_bytes(atif.trajectory(next(self.records())))
        elif path.suffix == ".json":
            raise ExportError(f"ATIF has a file for each of the {len(self.trial_ids)} trials. Name a folder or a .zip.")
        else:
            path.mkdir(exist_ok=True)
            for record in self.records():
                (path / f"{record.trial['id']}.json").write_bytes(atif.trajectory(record))

    def _write_inspect(self, path: Path) -> None:
        if not has_inspect():
            raise ExportError("Inspect's format needs Inspect: `pip install inspect-ai`, or the extra `inspect`.")
        from trials.exchange.writers.inspect_log import write_log

        # Inspect picks the format by file name, and treats some paths as URLs.
        with tempfile.TemporaryDirectory() as folder:
            write_log(
                self.records(), draft := Path(folder, "log.json" if path.suffix == ".json" else "log.eval"), self.title
            )
            shutil.copyfile(draft, path)

    def opened(self, kind: Format) -> IO[bytes]:
        """The export as an open temporary file, which disappears when it is closed."""
        with tempfile.TemporaryDirectory() as folder:
            self.write(kind, path := Path(folder, self.file_name(kind)))
            return path.open("rb")
