"""Checks what the engine is told of a trace against the pack's journal, so that no proof rests on a false premise."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from operator import attrgetter
from typing import TypeVar

import msgspec

from tieout_client.packs import Document, streams
from tieout_client.packs.consistency import Pack
from tieout_client.packs.hops import left_out_of_trace
from tieout_client.packs.journal import Entry
from tieout_client.packs.lines import Line
from tieout_client.packs.parts import csv_files
from tieout_client.packs.runs import Mention, ReportedRun, systems_of_record
from tieout_client.packs.workspaces import LIMITS
from tieout_engine.digests import digest_of
from tieout_engine.errors import Refused
from tieout_engine.formats.encodings import UNKNOWN
from tieout_engine.formats.items import Report
from tieout_engine.sql.fingerprint import PERIOD, fingerprint
from tieout_engine.sql.parser import folded
from tieout_engine.store import Store
from tieout_engine.tags import TagKey
from tieout_engine.text import MASK
from tieout_engine.traces import Ending, Hop, ItemRecords, Table, Trace
from tieout_engine.verdicts import Unproven
from tieout_engine.workbooks.files import is_workbook
from tieout_engine.workbooks.questions import logic_of

T = TypeVar("T")
# Columns, by a dataset's namespace and name and the tag's key.
_Tagged = dict[tuple[str, str, str], set[str]]
# The tags on columns that can change a line's status, or its rows.
_TAGS = (TagKey.AMOUNT, TagKey.ROW_KEY, TagKey.APPEND_ONLY, TagKey.OCCURRED_AT)


class PremiseChecker:
    """Checks traces against the journal. Only entries from before the first signature count, as that froze them."""

    def __init__(self, pack: Pack, trace: Trace, store: Store) -> None:
        self._pack, self._trace, self._store = pack, trace, store
        self._frozen_at = min((each["entry"] for each in pack.filing["signatures"]), default=None)
        # By what no entry in the pack states: the names of the datasets concerned.
        self.on_trust: dict[str, set[str]] = defaultdict(set)
        self._revoked = {each["proposal"] for each in self._payloads("proposal_revoked")}
        self._by_hand, self._removed = self._tags_set_by_hand()
        # By a source's namespace and name: the entry that makes it a system of record, if the pack has one.
        self.sources: dict[tuple[str, str], Entry | None] = {}
        self._of_record = self._systems_of_record()
        self._objection_to = cache(lambda key: next(self._objections(key), ""))

    def check(self, line: Line) -> None:
        """Raises Unproven if the journal contradicts what the engine was told of a line."""
        for number in sorted(line.proposals):
            if number in self._revoked:
                raise Unproven(f"It rests on proposal {number}, which had been revoked.")
            if number in self._pack.proposals_left_out:
                raise Unproven(f"It rests on proposal {number}, whose wording is left out of the pack.")
        own = line.trace.tables[line.root].hop
        if own and PERIOD not in own.parameters and not self._pack.filed.named_runs:
            raise Unproven(f"Its run names no {PERIOD}, and the filing names no run.")
        for objection in filter(None, map(self._objection_to, line.trace.tables)):
            raise Unproven(objection)

    def _reported(self, run_id: str) -> ReportedRun | None:
        return self._pack.hops.reported(run_id, self._frozen_at)

    @cached_property
    def _every_run(self) -> list[ReportedRun]:
        listed = self._pack.filing["runs"]
        taken = {number for run in listed.values() for number in run["entries"]}
        others = [each for kind in ("event", "run_log") for each in self._entries(kind) if each.number not in taken]
        return [*filter(None, map(self._reported, listed)), *streams.runs_in(others)]

    def _objections(self, key: str) -> Iterator[str]:
        table = self._trace.tables[key]
        if table.dataset_key != digest_of(table.namespace, table.name):
            if not (self._pack.has_masked_copies and MASK in f"{table.namespace} {table.name}"):
                yield f"The trace gives {table.name} the key of another dataset."
            self.on_trust["its key, since a secret in its name is masked"].add(table.name)
        if table.run:
            accounts = []
            for hop, output, inputs, reported in streams.runs_of(self._trace, key, self._reported):
                if reported is None:
                    yield f"The events of the run {hop.run_id} are left out of the pack."
                    return
                for part in self._misstated(reported, hop, output, inputs):
                    yield f"The events of the run {hop.run_id} have {part}."
                if table.run.runs and reported.jobs and (hop.job_namespace, hop.job) not in reported.jobs:
                    yield f"The run {hop.run_id} is among those of {hop.job}, and is of another job."
                accounts.append(reported.mentions_of(output.name, output.snapshot, is_output=True))
            for read in (self._trace.tables[each.table] for each in table.run.reads):
                if read.run and read.tag(TagKey.APPEND_ONLY):  # as in a trace from before there were links
                    self.on_trust["that the one batch which was read is all of it"].add(read.name)
            if table.run.parents:
                self.on_trust["that the subsidiaries which it reads had not left by the period's end"].add(table.name)
            if not table.run.sql and table.is_stored and is_workbook(self._store.path_of(table.snapshot)):
                yield from self._check_workbook(table, table.run)
            elif len(table.run.declared) > len(table.run.parents) and not self._has_its_fingerprint(table, table.run):
                self.on_trust["that the version which wrote it is the one with the declarations"].add(table.name)
            if table.run.rule and table.run.rule.proposal_id and not self._has_its_fingerprint(table, table.run):
                self.on_trust["that the version which wrote it is the one with the rule"].add(table.name)
            if table.run.items:
                yield from self._check_items(table, table.run.run_id, table.run.items)
        else:
            accounts = self._accounts_of_readers(key)
            if table.link and table.link.order:
                yield from streams.objections_to_link(self._trace, key, self._reported, self._every_run)
                self.on_trust["that no other run wrote a batch of it"].add(table.name)
            is_export = any(each.tags.get(TagKey.EXPORT_OF) for account in accounts for each in account)
            is_export &= not self._removed[table.namespace, table.name, TagKey.EXPORT_OF]
            if table.ending == Ending.SYSTEM_OF_RECORD and (is_export or not table.tag(TagKey.SYSTEM_OF_RECORD)):
                yield f"The trace ends at {table.name} as a system of record, which its tags do not make it."
            if table.ending == Ending.SYSTEM_OF_RECORD:
                yield from self._check_source(table, accounts)
            if table.ending == Ending.EMPTY:
                self.on_trust["that no run wrote it before its first build"].add(table.name)
        if table.batches and not streams.has_its_batches(self._trace, key, self._reported, self._store):
            yield f"The events of its runs name other batches of {table.name} than the trace has."
        yield from self._check_description(table, accounts)

    def _accounts_of_readers(self, key: str) -> list[list[Mention]]:
        """Returns what runs say of a table that they read. It is described as by one, maybe behind another line."""
        table = self._trace.tables[key]
        ids = (run_id for _, run_id in self._trace.runs_by_batch(key)) if table.batches else self._pack.filing["runs"]
        accounts = []
        for run in filter(None, map(self._reported, ids)):
            read = streams.batch_of(table, run, is_output=False)
            accounts.append(run.mentions_of(read.name, read.snapshot, is_output=False))
        return list(filter(None, accounts))

    def _check_source(self, table: Table, accounts: list[list[Mention]]) -> Iterator[str]:
        """Looks for the entry that makes a table a system of record, under any of its names."""
        stated = [list(self._stated(table, TagKey.SYSTEM_OF_RECORD, account)) for account in accounts]
        if stated and all(stated) and not any(map(any, stated)):
            yield f"The events and the trace differ on the tag system_of_record of {table.name}."
        entry = self._of_record.get(own := (table.namespace, table.name))
        if entry is None:
            others = {name: each for (_, name), each in self._of_record.items() if name in table.other_names}
            entry = next(iter(others.values()), None)
            if others and not any(others.keys() & each.other_names for account in accounts for each in account):
                self.on_trust["its other names"].add(table.name)
        self.sources[own] = entry

    def _systems_of_record(self) -> dict[tuple[str, str], Entry]:
        """Returns, by dataset, the latest entry that makes it one and has not been taken back."""
        found, key = dict[tuple[str, str], Entry](), TagKey.SYSTEM_OF_RECORD
        for entry in sorted([*self._entries("event"), *self._entries("run_log")], key=attrgetter("number")):
            found |= dict.fromkeys(systems_of_record(entry.kind, entry.payload), entry)
        for entry in self._entries("tag_set"):
            tag = entry.payload
            name = tag["dataset"]["namespace"], tag["dataset"]["name"]
            # With `overrides_events`, it only ends a removal.
            if tag["key"] == key and not tag.get("overrides_events") and self._by_hand[(*name, key)]:
                found[name] = entry
        return {name: entry for name, entry in found.items() if not self._removed[(*name, key)]}

    def _misstated(self, reported: ReportedRun, hop: Hop, output: Table, inputs: list[Table]) -> Iterator[str]:
        if part := left_out_of_trace(reported, hop, output, inputs):
            yield f"{part}, which the trace lacks"
        for table in inputs:
            names = reported.names_of(table.snapshot, is_output=False)
            if names.isdisjoint(["", table.name, *(table.other_names if table.hop else [])]):
                yield f"another name for the snapshot that the trace calls {table.name}"
        if reported.namespaces.isdisjoint(["", output.namespace]):
            yield f"another namespace for {output.name} than the trace"
        for name in sorted({name for name, _ in reported.parameters} - hop.parameters.keys()):
            yield f"the parameter {name}, which the trace lacks"
        if (hop.started_at, hop.ended_at) != (reported.started_at, reported.ended_at):
            yield "another start or end than the trace"

    def _check_workbook(self, table: Table, hop: Hop) -> Iterator[str]:
        """Works a workbook's version out again from its file, since approvals and declarations name it by that."""
        inputs = [self._trace.tables[read.table] for read in hop.reads]
        path, names = self._store.path_of(table.snapshot), sorted(each.name for each in inputs)
        digests = [digest_of(table.snapshot)]  # where the server could not read it, the file is its own version
        with suppress(Refused):
            digests.append(logic_of(path, names, hop.parameters, LIMITS).digest)
        if any(self._has_its_fingerprint(table, hop, digest) for digest in digests):
            return
        has_other_names = any(each.other_names for each in inputs) or self._pack.has_masked_copies
        if hop.workbook and hop.output_count == 1 and not has_other_names:
            yield f"The workbook of {table.name} has other formulas or typed values than the version on its trace."
        self.on_trust["that its workbook is of the version on its trace"].add(table.name)

    def _has_its_fingerprint(self, output: Table, hop: Hop, workbook: str = "") -> bool:
        """Returns whether a hop gives its fingerprint. An honest one may not, if its run had other outputs or names."""
        inputs = [(table.namespace, table.name) for table in (self._trace.tables[read.table] for read in hop.reads)]
        outputs = [(output.namespace, output.name)]
        script = None if hop.rule and hop.rule.proposal_id else (hop.sql, hop.dialect)
        logic = {"declared_version": hop.declared_version, "workbook": workbook}
        return hop.fingerprint == fingerprint(
            script, inputs, outputs, hop.parameters, states_rule=bool(hop.rule), **logic
        )

    def _check_description(self, table: Table, accounts: list[list[Mention]]) -> Iterator[str]:
        """Compares a table's names, tags and types with each run's account of it."""
        linked = {name for account in accounts for each in account for name in each.other_names}
        if not linked.union([table.name]).issuperset(table.other_names):
            self.on_trust["its other names"].add(table.name)
        for key in _TAGS:
            # An export and its original take their key from their reconciliation.
            if key != TagKey.ROW_KEY or not table.reconciliation_pk:
                held = {tag.field for tag in table.tags if tag.key == key}
                stated = [list(self._stated(table, key, account)) for account in accounts]
                # A person's tag counts where no event speaks, so it never contradicts one.
                if any(stated) or held != self._by_hand[table.namespace, table.name, key]:
                    yield from self._compare(table, f"the tag {key}", held, stated)
        if table.is_stored and (texts := list(csv_files(table.snapshot, self._store))):
            types = [[list(each.types.items()) for each in account if each.types] for account in accounts]
            yield from self._compare(table, "the column types", [(name, kind) for name, kind in table.fields], types)
            for encoding in {table.csv_encoding or each.encoding for each in texts}:
                if encoding and not encoding.lower().startswith(("utf", UNKNOWN)):
                    self.on_trust[f"that its text is in {encoding}"].add(table.name)

    def _stated(self, table: Table, key: str, account: list[Mention]) -> Iterator[set[str]]:
        """Yields the columns that each mention tags, without those whose tag a correction has removed."""
        removed = self._removed[table.namespace, table.name, key]
        for columns in (each.tags[key] for each in account if key in each.tags):
            if (left := {column for column in columns if folded(column) not in removed}) or not columns:
                yield left

    def _compare(self, table: Table, topic: str, held: T, stated: list[list[T]]) -> Iterator[str]:
        """Yields an objection if the events contradict the trace. What they are silent on is taken on trust."""
        if any(held in each for each in stated):
            return
        if stated and all(stated):
            yield f"The events and the trace differ on {topic} of {table.name}."
        elif held or any(stated):
            self.on_trust[topic].add(table.name)

    def _check_items(self, table: Table, run_id: str, items: ItemRecords) -> Iterator[str]:
        received = [each for each in self._payloads("item_records_received") if items.pipeline_id in each["counts"]]
        if {each["stored_as"] for each in received} != set(items.files):
            yield f"The journal has other files of item records for the run {run_id} than the trace."
        reports = [each for each in self._payloads("pipeline_reported") if each["pipeline_id"] == items.pipeline_id]
        if not reports:
            self.on_trust["the report of the pipeline that wrote it"].add(table.name)
            return
        report = msgspec.convert(reports[0], Report)
        ends = [{node.id: node.dataset for node in report.ends(kind)} for kind in ("source", "sink")]
        is_same = (report.run_id, *ends, len(report.nodes)) == (run_id, items.sources, items.sinks, items.node_count)
        is_short = sum(each["counts"][items.pipeline_id] for each in received) < (report.record_count or 0)
        is_doubtful = len(reports) > 1 or report.doubt or is_short
        if not is_same or (is_doubtful and not items.doubt):
            yield f"The pipeline of the run {run_id} was reported differently from the trace."

    def _tags_set_by_hand(self) -> tuple[_Tagged, _Tagged]:
        """Returns the columns that people tagged, and those whose tag a correction removed."""
        columns: _Tagged = defaultdict(set)
        removed: _Tagged = defaultdict(set)
        for entry in sorted([*self._entries("tag_set"), *self._entries("tag_removed")], key=attrgetter("number")):
            tag = entry.payload
            at = tag["dataset"]["namespace"], tag["dataset"]["name"], tag["key"]
            if entry.kind == "tag_set":
                columns[at].add(tag["field"])
                removed[at].discard(folded(tag["field"]))
            else:
                columns[at].discard(tag["field"])
                if tag.get("overrides_events"):
                    removed[at].add(folded(tag["field"]))
        return columns, removed

    def _payloads(self, kind: str) -> list[Document]:
        return [each.payload for each in self._entries(kind)]

    def _entries(self, kind: str) -> list[Entry]:
        entries = (each for each in self._pack.journal.of_kind(kind) if each.payload)
        return [each for each in entries if self._frozen_at is None or each.number < self._frozen_at]
