"""The `tieout import` command."""

from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_database
from lineage_app.core.work.leases import try_lease
from lineage_app.ingest.backfill import actions
from lineage_app.ingest.backfill.models import Backfill
from lineage_app.ingest.backfill.tasks.imports import run_backfill
from tieout_engine.formats.encodings import codec_named
from tieout_engine.text import storable


class Command(TieoutCommand):
    help = (
        "Takes in event files, logs, run logs in JSON, CSV or XLSX, or a dbt target folder. It can run while the "
        "server does, and again after an interruption. If some lines are bad, it keeps the good ones, names the "
        "bad ones and exits 1."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, a zip or a folder")
        parser.add_argument(
            "--namespace",
            default="",
            metavar="NS",
            help="the namespace of dbt's tables, as dbt-ol would name it, or of a sheet's datasets that name none",
        )
        parser.add_argument(
            "--job-namespace",
            default="",
            metavar="NS",
            help="the namespace of jobs that name none (default: 'dbt' for dbt's models, 'default' for a sheet's jobs)",
        )
        parser.add_argument(
            "--encoding", default="", metavar="NAME", help="such as windows-1250 (default: detected in each file)"
        )

    def handle(self, *args: Any, paths: list[Path], namespace: str, job_namespace: str, **options: Any) -> None:
        if missing := [path for path in paths if not path.exists()]:
            raise CommandError(f"There is no file or folder {missing[0]}.")
        encoding = options["encoding"] and codec_named(options["encoding"])
        open_database()
        self._has_problems = False
        for path in paths:
            self._import(path, namespace, job_namespace, encoding)
        if self._has_problems:
            raise CommandError("Not everything could be read. The rest is kept.")

    def _import(self, path: Path, namespace: str, job_namespace: str, encoding: str) -> None:
        backfill = Backfill(kind=Backfill.Kind.PATH, origin=storable(str(path.resolve())), encoding=encoding)
        backfill.namespace, backfill.job_namespace = namespace, job_namespace
        actions.start(backfill, in_background=False)
        try:
            with try_lease(f"import:{backfill.pk}") as lease:
                assert lease
                run_backfill(backfill, lease, self._report)
        finally:
            Backfill.objects.filter(pk=backfill.pk, ended_at=None).update(state=Backfill.State.FAILED)
        for note in backfill.notes(with_words=True):
            self.say(note)
        self.say(f"{path}: {backfill.new:,} new, {backfill.known:,} already known, {backfill.bad:,} bad.")

    def _report(self, problem: str) -> None:
        self._has_problems = True
        self.stderr.write(problem)
