import time
from typing import Any

from lineage_app.commands import TieoutCommand
from lineage_app.database.migrating import open_existing_database
from lineage_app.ingest import actions, building, queries


class Command(TieoutCommand):
    help = "Derives the graph again from the journal, in place. It can run while the server does."

    def handle(self, *args: Any, **options: Any) -> None:
        open_existing_database()
        actions.queue_everything_again()
        building.build_graph()
        while queries.pending().exists():  # the server's worker has the lease
            time.sleep(0.2)
            building.build_graph()
        self.say(
            "Rebuilt {runs:,} runs from {events:,} events; {quarantined:,} quarantined.".format(**queries.status())
        )
