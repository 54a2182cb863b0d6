"""Saves the schemas and tags in a batch: as each run stated them, and as the latest that is known of each dataset."""

from collections.abc import Sequence
from datetime import datetime

from lineage_app.core.database.bulk import Row, save_rows
from lineage_app.formats.events import DatasetMention, Tag
from lineage_app.graph import tags
from lineage_app.graph.builder.folded_runs import ReceivedEvent, RunFacts
from lineage_app.graph.builder.keyed_rows import NamedIds, ids_for
from lineage_app.graph.builder.lifecycle import OF_DEFINITION
from lineage_app.graph.keys import column_key
from lineage_app.graph.models import Column, Description, StatedFact
from tieout_engine.digests import digest_of
from tieout_engine.names import Field, Name

# When it was stated, its description's key, and who sent it. Of two on one topic, the greater holds.
_Fact = tuple[datetime, str, str]


class Descriptions:
    def __init__(self, new_events: Sequence[ReceivedEvent], runs: Sequence[RunFacts]) -> None:
        self._rows: dict[str, Row] = {}
        self._ids: dict[str, int] = {}
        # By dataset and topic.
        self._facts: dict[tuple[Name, str], _Fact] = {}
        # By dataset and description.
        self._schemas: dict[tuple[Name, str], tuple[Field, ...]] = {}
        self._nested: set[tuple[Name, str]] = set()
        for received in new_events:
            for mention in received.event.mentions:
                self._note(mention, received)
        ports = (each for run in runs for each in run.mentions if each.fields or each.tags or each.local_names)
        self._of_ports = {
            id(each): self._describe(each.fields or (), each.tags or (), [local.name for local in each.local_names])
            for each in ports
        }

    def save(self, ids: NamedIds) -> None:
        self._ids = ids_for(Description, self._rows)
        facts = StatedFact.objects.filter(dataset__among={ids.datasets[name] for name, _ in self._facts})
        held = facts.values_list("dataset_id", "topic", "stated_at", "description__key", "stated_by")
        stored = {(dataset_id, topic): (at, key, by) for dataset_id, topic, at, key, by in held}
        self._save_later_facts(stored, ids)
        self._save_columns({(dataset_id, key) for (dataset_id, _), (_, key, _) in stored.items()}, ids)

    def id_of(self, port: DatasetMention) -> int | None:
        """Returns the id of the description of a run's input or output. Call it after `save`."""
        return self._ids[key] if (key := self._of_ports.get(id(port))) else None

    def _note(self, mention: DatasetMention, received: ReceivedEvent) -> None:
        if mention.name is None:
            return
        self._nested.update((mention.name, column) for column in mention.nested)
        for topic, fields, stated in tags.topics(mention):
            description = self._describe(fields, stated)
            self._state(mention.name, topic, description, received)
            if fields:
                self._schemas[mention.name, description] = fields
        if mention.lifecycle and (change := mention.lifecycle.change) in OF_DEFINITION:
            self._state(mention.name, "lifecycle", self._describe((), (), lifecycle=change), received)

    def _state(self, dataset: Name, topic: object, description: str, received: ReceivedEvent) -> None:
        key, fact = (dataset, digest_of(topic)), (received.event.time, description, received.sent_by)
        self._facts[key] = max(fact, self._facts.get(key, fact))

    def _describe(
        self, fields: Sequence[Field], stated: Sequence[Tag], local_names: Sequence[str] = (), lifecycle: str = ""
    ) -> str:
        key = digest_of(fields, stated, *filter(None, [local_names, lifecycle]))
        row = {"schema": fields, "stated_tags": stated, "local_names": local_names, "lifecycle": lifecycle}
        self._rows.setdefault(key, row)
        return key

    def _save_later_facts(self, stored: dict[tuple[int, str], _Fact], ids: NamedIds) -> None:
        later = [
            {"dataset_id": pk, "topic": topic, "description_id": self._ids[key], "stated_at": at, "stated_by": by}
            for (name, topic), (at, key, by) in self._facts.items()
            if ((pk := ids.datasets[name]), topic) not in stored or (at, key, by) > stored[pk, topic]
        ]
        save_rows(StatedFact, later, replacing=["dataset_id", "topic"])

    def _save_columns(self, current: set[tuple[int, str]], ids: NamedIds) -> None:
        """Saves the columns of new schemas. Nearly every repeat run has the dataset's current one, and is skipped."""
        declared = self._nested | {
            (name, field.name)
            for (name, description), fields in self._schemas.items()
            if (ids.datasets[name], description) not in current
            for field in fields
        }
        columns = ({"key": column_key(*each), **ids.column_row(*each, is_declared=True)} for each in sorted(declared))
        save_rows(Column, columns, replacing=["key"])
