"""What goes into one reader's pack, as the database has it now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec
from django.db.models import Model

from lineage_app.accounts.limits import ENTRIES_BEYOND_ANY_LIMIT
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.graph import aliases
from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.graph.models import Dataset
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.ingest.models import Intake
from lineage_app.journal.models import Entry, Payload, Subject
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.proofs.items.models import Pipeline, RecordFile
from lineage_app.proofs.reconciliations.models import Reconciliation
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from lineage_app.snapshots.models import Capture
from lineage_app.snapshots.parts import files_under
from reviews.evidence.binder import Binder, beyond_limit, with_decisions
from reviews.evidence.sources import tagging_events
from reviews.filings.models import Filing, LineProof
from reviews.filings.queries import has_been_replaced
from reviews.filings.steps import HopStep
from reviews.proposals.models import Proposal
from tieout_engine.digests import digest_of
from tieout_engine.traces import Ending, Table
from tieout_engine.versions import ENGINE

# Raise it when the same evidence would give another pack.
BUILD_VERSION = 9


class PackContents:
    """The traces, proposals and journal entries for a pack of a filing, or of its line `code`.

    Every request for the pack makes one, so it reads each trace once and no line's proof.
    """

    def __init__(self, reader: User, filing: Filing, code: str) -> None:
        self.reader, self.filing, self.code = reader, filing, code
        self.binder = Binder(reader, filing, code)
        self._proofs = LineProof.objects.filter(line__in=self.binder.lines)
        self.traces = {each.pk: with_current_pii(each.trace) for each in self.binder.trace_documents}
        self.hops = [hop for table in self._tables() if (hop := table.run)]
        self.run_pks = {run.run_id: run.pk for hop in self.hops for run in hop.every_run}
        self.is_replaced = has_been_replaced(filing)

    @cached_property
    def basis(self) -> str:
        """A digest of all that goes into the pack, which is its key in the cache."""
        reader = self.reader.pk, self.reader.can(Ability.UNMASK), self.reader.is_limited
        states = ("status", "digest", "line__later_proof__status", "line__later_proof__reason")
        lines = list(self._proofs.order_by("pk").values_list(*states))
        tags = [table.tags for table in self._tables()]
        findings = [(each.pk, each.state, each.message) for each in self.binder.findings]
        approvals = {run_id: each.proposal_id for run_id, each in self.approvals.items()}
        evidence = (
            lines,
            tags,
            findings,
            approvals,
            self.tests,
            self.entries,
            self.is_replaced,
            self.binder.outside_state,
        )
        key = str(load_keys().current.public)
        return digest_of(BUILD_VERSION, ENGINE, key, reader, self.filing.pk, self.code, evidence)

    @cached_property
    def approvals(self) -> dict[str, ScopedRun]:
        """The approval that covers each run today, by run id."""
        scoped = ScopedRun.objects.filter(pk__among=self.run_pks.values()).exclude(proposal_id=None)
        approved = {(run.pk, run.fingerprint): run for run in scoped}
        versions = ((hop, current_fingerprint(hop)) for hop in self.hops)
        runs = {run.run_id: approved.get((run.pk, version)) for hop, version in versions for run in hop.every_run}
        return {run_id: run for run_id in sorted(runs) if (run := runs[run_id])}

    def approval_of(self, step: HopStep) -> ScopedRun | None:
        is_approved = step.table.run and all(run.run_id in self.approvals for run in step.hop.every_run)
        return self.approvals[step.hop.run_id] if is_approved else None

    @cached_property
    def approved_logic(self) -> list[Proposal]:
        """The approvals and declarations that the runs rest on today, and the approvals when the filing was signed."""
        ids = {each.proposal_id for each in self.approvals.values()}
        ids.update(*(table.hop.proposal_ids for table in self._tables() if table.hop))
        for content in Payload.objects.filter(pk__in=[each.entry_id for each in self.binder.signatures]):
            then = msgspec.json.decode(content.content)["approvals"]
            ids.update(then[run_id] for run_id in self.run_pks.keys() & then.keys())
        return list(with_decisions(Proposal.objects.filter(pk__among=ids - {None})))

    @cached_property
    def proposals(self) -> list[Proposal]:
        return sorted([*self.approved_logic, *self.binder.adjustments, *self.binder.waivers], key=attrgetter("pk"))

    @cached_property
    def hidden(self) -> set[Model]:
        return self.binder.hidden | beyond_limit(self.reader, Proposal, self.approved_logic)

    @cached_property
    def histories(self) -> dict[Model, list[int]]:
        records = {Subject.name_of(each): each for each in (self.filing, *self.binder.findings, *self.proposals)}
        histories: dict[Model, list[int]] = {each: [] for each in records.values()}
        subjects = Subject.objects.filter(record__among=records).order_by("entry")
        for name, entry in subjects.values_list("record", "entry"):
            histories[records[name]].append(entry)
        return histories

    @cached_property
    def run_entries(self) -> dict[str, list[int]]:
        """The journal entries of each run, by run id: its events, and the fetching of their snapshots."""
        run_ids, entries = {pk: run_id for run_id, pk in self.run_pks.items()}, defaultdict(list)
        for run, entry in Intake.objects.filter(run__among=run_ids).values_list("run", "entry"):
            entries[run_ids[run]].append(entry)
        captures = Capture.objects.filter(snapshot__among=files_under(table.snapshot for table in self._tables()))
        for run_id, entry in captures.values_list("run_id", "entry"):
            entries[run_id].append(entry)
        return {run_id: sorted(entries[run_id]) for run_id in sorted(self.run_pks)}

    @cached_property
    def tests(self) -> list[dict[str, Any]]:
        """The results of tests as the pack lists them, each with the journal entry that states it."""
        events = Entry.objects.filter(identity__among={each.evidence.result.event for each in self.binder.tests})
        entries = dict(events.values_list("identity", "pk"))
        return [
            {
                "table": key,
                "dataset": test.result.dataset.full_name,
                **{name: getattr(test.result, name) for name in ("name", "column", "outcome")},
                "blocks": test.blocks,
                "entry": entries[test.result.event],
            }
            for key, _, test in self.binder.tests
        ]

    @cached_property
    def entries(self) -> list[tuple[int, bool]]:
        """The ids of the pack's journal entries, each with whether the reader may see its payload."""
        whole = not self.reader.is_limited
        shown = {entry: whole for entries in self.run_entries.values() for entry in entries}
        shown |= dict.fromkeys([*self._reconciliation_entries(), *self._item_entries(), *self._tag_entries()], whole)
        shown |= dict.fromkeys([*self._source_entries(), *(each["entry"] for each in self.tests)], whole)
        for record, entries in self.histories.items():
            shown |= {entry: shown.get(entry, True) and record not in self.hidden for entry in entries}
        if not whole:
            history = Subject.objects.filter(record=Subject.name_of(self.filing))
            shown |= {each.entry_id: False for each in history.filter(entry__kind__in=ENTRIES_BEYOND_ANY_LIMIT)}
        return sorted(shown.items())

    def _tables(self) -> Iterator[Table]:
        return (table for trace in self.traces.values() for table in trace.tables.values())

    def _item_entries(self) -> Iterator[int]:
        """Yields the entries of each pipeline's report, and of its files of item records."""
        ids = {table.hop.items.pipeline_pk for table in self._tables() if table.hop and table.hop.items}
        names = [Subject.name_of(Pipeline(pk=pk)) for pk in ids]
        yield from Subject.objects.filter(record__among=names).values_list("entry", flat=True)
        yield from RecordFile.objects.filter(pipeline__among=ids).values_list("entry", flat=True)

    def _tag_entries(self) -> Iterator[int]:
        """Yields the entries by which people tagged the traces' datasets, or confirmed them as sources."""
        datasets = {table.dataset_pk for table in self._tables()}
        datasets.update(*aliases.ids_of_each(self._sources()).values())
        names = [Subject.name_of(Dataset(pk=pk)) for pk in datasets]
        tagged = Subject.objects.filter(record__among=names, entry__kind__in=["tag_set", "tag_removed"])
        yield from tagged.values_list("entry", flat=True)

    def _sources(self) -> set[int]:
        return {table.dataset_pk for table in self._tables() if table.ending == Ending.SYSTEM_OF_RECORD}

    def _source_entries(self) -> Iterator[int]:
        signed_at = min((each.entry_id for each in self.binder.signatures), default=None)
        return tagging_events(self._sources(), [hop.run_pk for hop in self.hops], signed_at)

    def _reconciliation_entries(self) -> Iterable[int]:
        ids = {table.reconciliation_pk for table in self._tables()}
        return Reconciliation.objects.filter(pk__in=list(filter(None, ids))).values_list("entry", flat=True)
