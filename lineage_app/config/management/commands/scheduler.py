"""The `tieout scheduler` command."""

from typing import Any

from lineage_app.config import processes
from lineage_app.core.commands import TieoutCommand


class Command(TieoutCommand):
    help = "Wakes the workers every few seconds, until SIGTERM. One is needed, and a second does no harm."

    def handle(self, *args: Any, **options: Any) -> None:
        processes.exec_process("the scheduler", processes.SCHEDULER_COMMAND)
