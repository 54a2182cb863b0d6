"""The `tieout worker` command."""

from typing import Any

from django.core.management import CommandError, CommandParser

from lineage_app.config import processes
from lineage_app.core.commands import TieoutCommand, positive


class Command(TieoutCommand):
    help = "Runs one worker, until SIGTERM. Several workers can share a queue. The replay queue needs its own worker."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "queues",
            nargs="+",
            choices=processes.QUEUES,
            help="ingest builds the graph, seal signs the journal, and replay does everything else",
        )
        parser.add_argument(
            "--at-once",
            type=positive,
            default=processes.REPLAYS_AT_ONCE,
            metavar="N",
            help="how many pieces of work a replay worker does at once (default: %(default)s)",
        )

    def handle(self, *args: Any, queues: list[str], at_once: int, **options: Any) -> None:
        if "replay" in queues and set(queues) != {"replay"}:
            raise CommandError("Give replay a worker of its own, so that a long replay holds up nothing else.")
        processes.exec_process(f"a worker for {' and '.join(queues)}", processes.worker_command(queues, at_once))
