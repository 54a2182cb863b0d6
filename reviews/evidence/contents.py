"""What goes into one reader's pack, as the database has it now."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from django.db.models import Model, Q

from lineage_app.accounts.limits import ENTRIES_BEYOND_ANY_LIMIT, visible
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.findings.models import Finding
from lineage_app.graph import aliases
from lineage_app.graph.fingerprints import current_fingerprint
from lineage_app.graph.models import Dataset
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.ingest.models import Intake
from lineage_app.journal.models import Subject
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.proofs.items.models import Pipeline, RecordFile
from lineage_app.proofs.reconciliations.models import Reconciliation
from lineage_app.proofs.rows.pii_in_traces import with_current_pii
from lineage_app.snapshots.models import Capture
from reviews.evidence.sources import tagging_events
from reviews.examination.evidence import replayed_hops
from reviews.filings.digests import line_digest
from reviews.filings.findings import findings_on
from reviews.filings.models import FiledLine, Filing
from reviews.filings.queries import has_been_replaced
from reviews.filings.steps import HopStep
from reviews.proposals.models import Proposal
from reviews.signoff.models import Signature, Waiver
from reviews.signoff.queries import waivers_on
from tieout_engine.digests import digest_of
from tieout_engine.traces import Ending, Hop, Table, Trace
from tieout_engine.versions import ENGINE

# Raise it when the same evidence would give another pack.
BUILD_VERSION = 6


class PackContents:
    """The lines, traces, proposals and journal entries for a pack of a filing, or of its line `code`."""

    def __init__(self, reader: User, filing: Filing, code: str) -> None:
        self.reader, self.filing, self.code = reader, filing, code
        # Lines that read one table share a trace. Each is kept once, with the hops that are known to be as recorded.
        self.traces: dict[str, tuple[Trace, dict[str, set[str]]]] = {}
        self.hops: dict[str, Hop] = {}
        self._line_states: list[object] = []
        self._adjustments: set[int] = set()
        for line in self.lines():
            self._add_line(line)
        self.signatures: list[Signature] = list(filing.signatures.select_related("entry__payload"))
        self.is_replaced = has_been_replaced(filing)

    def lines(self) -> Iterator[FiledLine]:
        lines = self.filing.lines.numbers().with_proofs()
        return (lines.filter(code=self.code) if self.code else lines).iterator(chunk_size=1000)

    @property
    def line_count(self) -> int:
        return len(self._line_states)

    def _add_line(self, line: FiledLine) -> None:
        proof, later = line.proof, line.since_signing
        self._line_states.append((line_digest(line), later and (later.status, later.reason)))
        self._adjustments.update(each["proposal_id"] for each in proof.adjustments)
        replayed = replayed_hops(proof.cell)
        if (shared := proof.trace_document_id or "") in self.traces:
            trace, by_others = self.traces[shared]
            self.traces[shared] = trace, {key: by_others[key] | replayed[key] for key in by_others.keys() & replayed}
        else:
            self.traces[shared] = with_current_pii(proof.trace), replayed
            self.hops |= {step.hop.run_id: step.hop for step in proof.steps.runs}

    @cached_property
    def basis(self) -> str:
        """A digest of all that goes into the pack, which is its key in the cache."""
        reader = self.reader.pk, self.reader.can(Ability.UNMASK), self.reader.is_limited
        tags = [[table.tags for table in trace.tables.values()] for trace, _ in self.traces.values()]
        findings = [(each.pk, each.state, each.message) for each in self.findings]
        approvals = {run_id: each.proposal_id for run_id, each in self.approvals.items()}
        evidence = self._line_states, tags, findings, approvals, self.entries, self.is_replaced
        key = str(load_keys().current.public)
        return digest_of(BUILD_VERSION, ENGINE, key, reader, self.filing.pk, self.code, evidence)

    @cached_property
    def approvals(self) -> dict[str, ScopedRun]:
        """The approval that covers each run today, by run id."""
        approved = ScopedRun.objects.exclude(proposal_id=None).in_bulk([hop.run_pk for hop in self.hops.values()])
        runs = ((run_id, hop, approved.get(hop.run_pk)) for run_id, hop in sorted(self.hops.items()))
        return {run_id: run for run_id, hop, run in runs if run and run.fingerprint == current_fingerprint(hop)}

    def approval_of(self, step: HopStep) -> ScopedRun | None:
        return self.approvals.get(step.hop.run_id) if step.table.run else None

    @cached_property
    def findings(self) -> list[Finding]:
        return list(findings_on(self.filing, Finding.objects.all()).order_by("pk"))

    @cached_property
    def proposals(self) -> list[Proposal]:
        """The proposals that the filing rests on today, and those that it rested on when it was signed."""
        ids = self._adjustments | {each.proposal_id for each in self.approvals.values()}
        ids.update(each.proposal_id for table in self._tables() if table.hop for each in table.hop.declared)
        for signature in self.signatures:
            then = json.loads(signature.entry.payload.content)["approvals"]
            ids.update(then[run_id] for run_id in self.hops.keys() & then.keys())
        signed_under = Waiver.objects.filter(signatures__filing=self.filing)
        is_waiver = Q(pk__in=waivers_on(self.filing).values("pk")) | Q(pk__in=signed_under.values("pk"))
        return list(Proposal.objects.filter(Q(pk__in=ids) | is_waiver).select_related("proposer").order_by("pk"))

    @cached_property
    def hidden(self) -> set[Model]:
        """The findings and proposals that can tell of more than the reader's access covers."""
        if not self.reader.is_limited:
            return set()
        seen = {*findings_on(self.filing, visible(Finding, self.reader))}
        shown = visible(Proposal, self.reader).filter(pk__in=[each.pk for each in self.proposals])
        return {*self.findings, *self.proposals} - {*seen, *shown}

    @cached_property
    def histories(self) -> dict[Model, list[int]]:
        records = {Subject.name_of(each): each for each in (self.filing, *self.findings, *self.proposals)}
        histories: dict[Model, list[int]] = {each: [] for each in records.values()}
        subjects = Subject.objects.filter(record__among=records).order_by("entry")
        for name, entry in subjects.values_list("record", "entry"):
            histories[records[name]].append(entry)
        return histories

    @cached_property
    def run_entries(self) -> dict[str, list[int]]:
        """The journal entries of each run, by run id: its events, and the fetching of their snapshots."""
        run_ids, entries = {hop.run_pk: run_id for run_id, hop in self.hops.items()}, defaultdict(list)
        for run, entry in Intake.objects.filter(run__among=run_ids).values_list("run", "entry"):
            entries[run_ids[run]].append(entry)
        captures = Capture.objects.filter(snapshot__among={table.snapshot for table in self._tables()})
        for run_id, entry in captures.values_list("run_id", "entry"):
            entries[run_id].append(entry)
        return {run_id: sorted(entries[run_id]) for run_id in sorted(self.hops)}

    @cached_property
    def entries(self) -> list[tuple[int, bool]]:
        """The ids of the pack's journal entries, each with whether the reader may see its payload."""
        whole = not self.reader.is_limited
        shown = {entry: whole for entries in self.run_entries.values() for entry in entries}
        shown |= dict.fromkeys([*self._reconciliation_entries(), *self._item_entries(), *self._tag_entries()], whole)
        shown |= dict.fromkeys(self._source_entries(), whole)
        for record, entries in self.histories.items():
            shown |= {entry: shown.get(entry, True) and record not in self.hidden for entry in entries}
        if not whole:
            history = Subject.objects.filter(record=Subject.name_of(self.filing))
            shown |= {each.entry_id: False for each in history.filter(entry__kind__in=ENTRIES_BEYOND_ANY_LIMIT)}
        return sorted(shown.items())

    def _tables(self) -> Iterator[Table]:
        return (table for trace, _ in self.traces.values() for table in trace.tables.values())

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
        signed_at = min((each.entry_id for each in self.signatures), default=None)
        return tagging_events(self._sources(), [hop.run_pk for hop in self.hops.values()], signed_at)

    def _reconciliation_entries(self) -> Iterable[int]:
        ids = {table.reconciliation_pk for table in self._tables()}
        return Reconciliation.objects.filter(pk__in=list(filter(None, ids))).values_list("entry", flat=True)
