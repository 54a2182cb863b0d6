"""Which snapshots a reader gets, and what a verifier needs in order to run the SQL on them."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from lineage_app.accounts.models import User
from lineage_app.rows.engine import on_failure
from lineage_app.rows.personal import with_inherited_tags
from lineage_app.snapshots import store
from tieout_engine.digests import digest_of
from tieout_engine.hops.sql import SqlHop
from tieout_engine.tables.contents import Content, is_parquet, open_content
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Unproven
from tieout_engine.workspace import Workspace

NOT_UPLOADED = "They were never uploaded."
EXPIRED = "They have expired."
DAMAGED = "They are missing from the server's store, or damaged."
PERSONAL = "They may hold personal data, and the pack's reader is not cleared for that."
BEYOND_THE_LIMIT = "They can hold rows of any entity or period, and the access of the pack's reader is limited."


class Snapshot(NamedTuple):
    name: str
    dataset: str
    member: str | None
    left_out: str | None


class Snapshots:
    def __init__(self, reader: User, traces: list[tuple[Trace, set[str]]], space: Workspace) -> None:
        self._reader, self._space = reader, space
        self._contents: dict[str, Content | None] = {}
        self.personal: set[str] = set()
        tables = [table for trace, _ in traces for table in trace.tables.values() if table.snapshot]
        for trace, replayed in traces:
            self._find_personal(trace, replayed)
        # One copy that was stored is enough, so those come last.
        by_name = {table.snapshot: table for table in sorted(tables, key=lambda table: table.is_stored)}
        self.listed = {name: self._listed(by_name[name]) for name in sorted(by_name)}
        # By a table's key: a CSV as the server read it, and how to run the SQL that wrote the table.
        self.typed: dict[str, Path] = {}
        self.replays: dict[str, dict[str, Any]] = {}
        for trace, replayed in traces:
            self._plan(trace, replayed)

    def _find_personal(self, trace: Trace, replayed: set[str]) -> None:
        def columns_of(key: str) -> list[str] | None:
            content = self._content(trace.tables[key])
            return content.names if content else None

        tagged = with_inherited_tags(trace, columns_of, replayed).tables.values()
        self.personal.update(table.snapshot for table in tagged if table.tag(TagKey.PII))

    def _listed(self, table: Table) -> Snapshot:
        name, reason = table.snapshot, self._reason_to_leave_out(table)
        if reason:
            return Snapshot(name, table.name, None, reason)
        suffix = "parquet" if is_parquet(store.path_of(name)) else "csv"
        return Snapshot(name, table.name, f"snapshots/{name.removeprefix('sha256:')}.{suffix}", None)

    def _reason_to_leave_out(self, table: Table) -> str | None:
        if not table.is_stored:
            return EXPIRED if table.has_expired else NOT_UPLOADED
        if self._reader.is_limited:
            return BEYOND_THE_LIMIT
        if table.snapshot in self.personal and not self._reader.is_cleared:
            return PERSONAL
        return None if store.is_intact(table.snapshot) else DAMAGED

    def _plan(self, trace: Trace, replayed: set[str]) -> None:
        for key, table in trace.tables.items():
            member = self.listed[table.snapshot].member if table.snapshot else None
            if member and member.endswith(".csv") and (content := self._content(table)):
                self.typed[key] = content.path
            if table.hop and table.hop.sql and key in replayed and key not in self.replays:
                with suppress(Unproven), on_failure("The SQL could not be planned."):
                    self._plan_replay(key, table, [trace.tables[read.table] for read in table.hop.reads])

    def _plan_replay(self, key: str, table: Table, sources: list[Table]) -> None:
        output, inputs = self._content(table), [self._content(each) for each in sources]
        if table.hop and output and all(inputs):
            hop = SqlHop(table, sources, list(filter(None, inputs)), output)
            sql = hop.replay.translation.sql
            translated = None if sql == table.hop.sql else sql
            self.replays[key] = {
                "translated": translated,
                "tables": asdict(hop.replay.tables),
                "columns": hop.filled_by,
            }

    def _content(self, table: Table) -> Content | None:
        if (reading := digest_of(table.snapshot, table.is_stored, table.fields)) not in self._contents:
            try:
                self._contents[reading] = open_content(table, self._space, verify=False)
            except (Unproven, FileNotFoundError):
                self._contents[reading] = None
        return self._contents[reading]
