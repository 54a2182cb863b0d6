"""Decides which snapshots and files of item records a reader's pack holds."""

from typing import NamedTuple

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.proofs.items.models import RecordFile
from lineage_app.proofs.rows.pii_in_traces import with_inherited_pii
from lineage_app.snapshots import store
from lineage_app.snapshots.parts import links_down, reached, turned
from tieout_client.packs.parts import LIST_SUFFIX, SNAPSHOTS
from tieout_engine.digests import digest_of
from tieout_engine.formats.items import Record, records_in
from tieout_engine.formats.parquet import is_parquet
from tieout_engine.formats.part_lists import is_list
from tieout_engine.tables.contents import UnreadableCsv, open_content
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Unproven
from tieout_engine.workbooks.files import is_workbook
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


class PackSnapshots:
    def __init__(self, reader: User, traces: list[tuple[Trace, dict[str, set[str]]]], space: Workspace) -> None:
        self._reader, self._space = reader, space
        self._columns: dict[str, list[str] | None] = {}
        self.personal: set[str] = set()
        tables = [table for trace, _ in traces for table in trace.tables.values() if table.snapshot]
        for trace, replayed in traces:
            self._find_personal(trace, replayed)
        # One copy that was stored is enough, so those come last.
        by_name = {table.snapshot: table for table in sorted(tables, key=lambda table: table.is_stored)}
        above = turned(links := links_down(by_name))
        self.personal.update(name for name in by_name.keys() & links if self._has_unread_columns(by_name[name]))
        self.personal |= by_name.keys() & reached(reached(self.personal, links), above)  # by a part that they share
        wanted = {name for name, table in by_name.items() if not self._objection_to(table)}
        self._damaged = reached((name for name in reached(wanted, links) if not store.is_intact(name)), above)
        self.listed = {name: self._snapshot(by_name[name]) for name in sorted(by_name)}
        # By name, the members of those that are included and of all the files under them.
        included = reached((name for name, each in self.listed.items() if each.member), links)
        self.members = {name: _member(name) for name in sorted(included)}
        self._list_item_records([trace for trace, _ in traces])

    def _find_personal(self, trace: Trace, replayed: dict[str, set[str]]) -> None:
        tagged = with_inherited_pii(trace, lambda key: self._columns_of(trace.tables[key]), replayed).tables
        for table in tagged.values():
            reads_any = table.hop and any(tagged[read.table].tag(TagKey.PII) for read in table.hop.reads)
            # A workbook holds its inputs' rows, whatever its own columns have.
            if table.tag(TagKey.PII) or (reads_any and _is_workbook(table)):
                self.personal.add(table.snapshot)

    def _snapshot(self, table: Table) -> Snapshot:
        name = table.snapshot
        if reason := self._objection_to(table) or (DAMAGED if name in self._damaged else None):
            return Snapshot(name, table.name, None, reason)
        return Snapshot(name, table.name, _member(name), None)

    def _objection_to(self, table: Table) -> str | None:
        return self._reason_to_leave_out(table.snapshot, is_stored=table.is_stored, has_expired=table.has_expired)

    def _list_item_records(self, traces: list[Trace]) -> None:
        """Lists the files of item records. They hold their hop's keys, so are personal if any of its tables is."""
        jobs: dict[str, str] = {}
        is_clear: dict[str, bool] = {}
        for trace in traces:
            for table in trace.tables.values():
                if table.hop and (items := table.hop.items):
                    snapshots = [table.snapshot, *(trace.tables[read.table].snapshot for read in table.hop.reads)]
                    is_known = all(snapshots) and is_clear.get(items.pipeline_id, True)
                    is_clear[items.pipeline_id] = is_known and self.personal.isdisjoint(snapshots)
                    jobs |= dict.fromkeys(items.files, table.hop.job)
        for name, job in sorted(jobs.items()):
            is_intact = store.is_intact(name)
            if is_intact and not _has_only_clear_keys(name, is_clear):
                self.personal.add(name)
            expired = RecordFile.objects.filter(stored_as=name).exclude(entry__expired=None)
            reason = self._reason_to_leave_out(name, is_stored=True, has_expired=not is_intact and expired.exists())
            reason = reason or (None if is_intact else DAMAGED)
            member = None if reason else f"item-records/{name.removeprefix('sha256:')}"
            self.listed[name] = Snapshot(name, f"Item records of {job}", member, reason)
            if member:
                self.members[name] = member

    def _reason_to_leave_out(self, name: str, *, is_stored: bool, has_expired: bool) -> str | None:
        if has_expired or not is_stored:
            return EXPIRED if has_expired else NOT_UPLOADED
        if self._reader.is_limited:
            return BEYOND_THE_LIMIT
        return PERSONAL if name in self.personal and not self._reader.can(Ability.UNMASK) else None

    def _has_unread_columns(self, table: Table) -> bool:
        """Returns whether a table's parts have columns that it lacks, such as dropped ones. No tag describes those."""
        try:
            return open_content(table, self._space, verify=False, rows=range(0)).has_unread_columns
        except UnreadableCsv:
            return True
        except (Unproven, FileNotFoundError):
            return False

    def _columns_of(self, table: Table) -> list[str] | None:
        reading = digest_of(table.snapshot, table.is_stored, table.fields, table.csv_encoding)
        if reading not in self._columns:
            try:
                self._columns[reading] = open_content(table, self._space, verify=False, rows=range(0)).names
            except (Unproven, FileNotFoundError):
                self._columns[reading] = None
        return self._columns[reading]


def _is_workbook(table: Table) -> bool:
    return table.is_stored and (path := store.path_of(table.snapshot)).exists() and is_workbook(path)


def _member(name: str) -> str:
    path = store.path_of(name)
    suffixes = {".parquet": is_parquet, LIST_SUFFIX: is_list, ".xlsx": is_workbook}
    suffix = next((suffix for suffix, is_one in suffixes.items() if is_one(path)), ".csv")
    return f"{SNAPSHOTS}{name.removeprefix('sha256:')}{suffix}"


def _has_only_clear_keys(name: str, is_clear: dict[str, bool]) -> bool:
    """Returns whether a file is free of personal data. A body, a bad line or another pipeline's record may not be."""
    with store.path_of(name).open("rb") as file:
        records = (record for _, record in records_in(file))
        return all(isinstance(each, Record) and is_clear.get(each.pipeline_id) and not each.body for each in records)
