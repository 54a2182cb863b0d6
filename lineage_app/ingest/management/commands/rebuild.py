"""The `tieout rebuild` command."""

import time
from typing import Any

from lineage_app.core.commands import TieoutCommand
from lineage_app.core.database.schema_check import open_existing_database
from lineage_app.ingest import actions, queries
from lineage_app.ingest.tasks import graph_builds


class Command(TieoutCommand):
    help = "Derives the graph again from the journal, in place. It can run while the server does."

    def handle(self, *args: Any, **options: Any) -> None:
        open_existing_database()
        actions.queue_everything_again()
        graph_builds.build_graph()
        while queries.pending().exists():  # the server's worker has the lease
            time.sleep(0.2)
            graph_builds.build_graph()
        counts = queries.status()
        self.say("Rebuilt {runs:,} runs from {events:,} events; {quarantined:,} quarantined.".format(**counts))
