"""Gathers what a filing's binder shows to one reader. The evidence pack's workpaper starts with the same."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import NamedTuple, TypeVar

from django.db.models import Model, Q, QuerySet
from django.utils.safestring import SafeString

from lineage_app.accounts.limits import visible
from lineage_app.accounts.models import User
from lineage_app.core.batches import batches, grouped
from lineage_app.findings.models import Finding
from lineage_app.graph.quality.listings import tally
from lineage_app.graph.quality.queries import severity
from lineage_app.graph.quality.tested_data import Evidence, tests_in
from reviews.evidence.table_rows import ShownLine, schedule_rows, tie_rows
from reviews.examination.comments import LineMovement, commented_and_not
from reviews.filings.adjustments import adjustments_on
from reviews.filings.definitions import Schedule
from reviews.filings.digests import filing_digest, stored_line_digests
from reviews.filings.edits.outcomes import State
from reviews.filings.edits.queries import latest_test, results_on
from reviews.filings.edits.results import Result
from reviews.filings.findings import findings_on
from reviews.filings.ledger.queries import ties_on
from reviews.filings.models import ATTESTED, Adjustment, Document, FiledLine, Filing, LineProof, NoNumber
from reviews.filings.queries import earlier_filings, prior_filing
from reviews.proposals.models import OPEN, Proposal
from reviews.signoff.models import Signature, Waiver
from reviews.signoff.queries import waivers_on
from reviews.signoff.schedules import ScheduleReview, reviews_of
from tieout_engine.formats.assertions import Outcome
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Status

M = TypeVar("M", bound=Model)
# In the order of the summary's columns.
STATUSES = (Status.PROVEN, Status.RECORDED, Status.BROKEN, Status.PENDING, NoNumber.ENTERED, NoNumber.BLANK)
_FAILING = (State.FAILED, State.EXPLAINED)
LINES_AT_ONCE = 200
_OF_A_PROOF = ("status", "reason", "computed", "trace_document", "hops_document", "cell_json", "adjustments")
_FIELDS = (
    *("filing", "code", "pinned_definition", "filed", "text", "later_proof__status", "later_proof__reason"),
    *(f"proof__{name}" for name in _OF_A_PROOF),
)


class PrintedSchedule(NamedTuple):
    title: str
    rows: SafeString
    # How many of its lines have each of `STATUSES`.
    counts: list[int]


class Edits(NamedTuple):
    """The edits as they were signed, or as they stand in a draft."""

    counts: list[tuple[State, int]]
    # Each that fails or is explained, with today's result where that is another.
    failing: list[tuple[Result, Result | None]]
    # The ids of those that were not run, by the reason.
    not_run: list[tuple[str, list[str]]]


class Movements(NamedTuple):
    prior: Filing
    commented: list[LineMovement]
    # The codes of the lines that are past their threshold, and have no comment.
    uncommented: list[str]


class TableTest(NamedTuple):
    key: str
    table: Table
    evidence: Evidence


class Binder:
    """The sections for a filing, or for its line `code`. Give `add` each line of `batches` before showing any."""

    statuses = STATUSES

    def __init__(self, reader: User, filing: Filing, code: str = "") -> None:
        self.reader, self.filing, self.code = reader, filing, code
        self.lines = filing.lines.filter(code=code) if code else filing.lines.all()
        self.shown: dict[str, ShownLine] = {}
        self._assumptions: dict[str, list[str]] = defaultdict(list)

    def batches(self) -> Iterator[list[FiledLine]]:
        """Yields the lines with their proofs, a few at a time. Unlike a prefetch, it decodes each document once."""
        proofs = LineProof.objects.filter(line__in=self.lines)
        is_used = Q(pk__in=proofs.values("trace_document")) | Q(pk__in=proofs.values("hops_document"))
        documents = Document.objects.filter(is_used).in_bulk()
        lines = self.lines.select_related("proof", "later_proof").only(*_FIELDS)
        for some in batches(lines.iterator(LINES_AT_ONCE), LINES_AT_ONCE):
            for line, field in product(some, (LineProof.trace_document.field, LineProof.hops_document.field)):
                if document := documents.get(getattr(line.proof, field.attname)):
                    field.set_cached_value(line.proof, document)
            yield some
            # A line and its proof refer to each other, which would leave them all to the garbage collector.
            for line in some:
                LineProof.line.field.delete_cached_value(line.proof)

    def add(self, line: FiledLine) -> None:
        self.shown[line.code] = ShownLine.of(line)
        for assumption in line.proof.cell.assumptions if line.filed is not None else ():
            self._assumptions[assumption].append(line.code)

    @cached_property
    def outside_state(self) -> object:
        """A value that changes with what the binder shows and the filing's own history does not tell."""
        earlier = earlier_filings(self.reader, self.filing).values_list("pk", "revision", "progress__pending")
        people = [(each.code, str(each.preparer), str(each.reviewer)) for each in self.reviews]
        entity = self.filing.entity_record
        return earlier.first(), latest_test(self.filing).text, people, entity.name, entity.regulator_id

    @property
    def is_attested(self) -> bool:
        return self.filing.progress.signed_as == ATTESTED

    @cached_property
    def digest(self) -> str:
        """The digest that was signed, or that would be. There is none while a line is pending."""
        if freeze := getattr(self.filing, "freeze", None):
            return str(freeze.digest)
        return "" if self.filing.progress.pending else filing_digest(self.filing, stored_line_digests(self.filing))

    @cached_property
    def schedules(self) -> list[PrintedSchedule]:
        placed = self.filing.form.schedules
        # A line that has left the report is in no schedule.
        rest = self.shown.keys() - {code for each in placed for code in each.lines}
        left = Schedule("", "Lines no longer on the form", [code for code in self.shown if code in rest])
        printed = []
        for each in [*placed, left]:
            if lines := [self.shown[code] for code in each.lines if code in self.shown]:
                is_named = not each.code or each.title.startswith("Schedule ")
                title = each.title if is_named else ": ".join(filter(None, [f"Schedule {each.code}", each.title]))
                unnamed = "Other lines" if len(placed) > 1 else "Lines"
                printed.append(PrintedSchedule(title or unnamed, schedule_rows(each.code, lines), _counts(lines)))
        return printed

    @property
    def counts(self) -> list[int]:
        return _counts(self.shown.values())

    @property
    def assumptions(self) -> list[tuple[str, list[str]]]:
        return list(self._assumptions.items())

    @cached_property
    def signatures(self) -> list[Signature]:
        return list(self.filing.signatures.all())

    @cached_property
    def reviews(self) -> list[ScheduleReview]:
        return reviews_of([self.filing])

    @cached_property
    def edits(self) -> Edits:
        results = [each for each in results_on(self.filing, self.reader) if self.code in ("", *each.codes)]
        by_state = grouped((each.as_signed or each for each in results), attrgetter("state"))
        pairs = [(each.as_signed, each) if each.as_signed else (each, None) for each in results]
        not_run = grouped(by_state[State.NOT_RUN], attrgetter("reason"))
        return Edits(
            [(state, len(by_state[state])) for state in State if by_state[state]],
            [pair for pair in pairs if any(each and each.state in _FAILING for each in pair)],
            [(reason, [each.id for each in some]) for reason, some in not_run.items()],
        )

    @cached_property
    def movements(self) -> Movements | None:
        if (prior := prior_filing(self.reader, self.filing)) is None:
            return None
        commented, wanting = commented_and_not(self.filing, prior)
        own = [each for each in commented if each.code in self.shown]
        return Movements(prior, own, [code for code in wanting if code in self.shown])

    @cached_property
    def trace_documents(self) -> list[Document]:
        # A filing does not rest on a run that only blank lines point at.
        used = LineProof.objects.filter(line__in=self.lines).exclude(status__in=list(NoNumber))
        return list(Document.objects.filter(pk__in=used.values("trace_document")).order_by("pk"))

    @cached_property
    def tests(self) -> list[TableTest]:
        """The results of the tests of the data on its traces, worst first."""
        tables = {key: table for each in self.trace_documents for key, table in each.trace.tables.items()}
        found = (TableTest(key, tables[key], each) for key, some in tests_in(Trace(tables)).items() for each in some)
        return sorted(found, key=lambda each: (severity(each.evidence.result), each.table.name))

    @property
    def tests_not_passed(self) -> list[TableTest]:
        return [each for each in self.tests if each.evidence.result.outcome != Outcome.PASSED]

    @property
    def test_counts(self) -> str:
        return tally(each.evidence for each in self.tests)

    @cached_property
    def ties(self) -> SafeString:
        return tie_rows(ties_on(self.filing, self.code or None))

    @cached_property
    def adjustments(self) -> dict[Proposal, list[Adjustment]]:
        """The approved adjustments, each with the amounts by which it moves the filing's lines."""
        amounts = grouped(adjustments_on(self.filing), attrgetter("proposal_id"))
        own = [pk for pk, some in amounts.items() if self.code in ("", *(each.line.code for each in some))]
        return {each: amounts[each.pk] for each in with_decisions(Proposal.objects.filter(pk__among=own))}

    @cached_property
    def undecided_adjustments(self) -> int:
        waiting = Adjustment.objects.filter(line__in=self.lines, proposal__state__in=OPEN)
        return waiting.values("proposal").distinct().count()

    @cached_property
    def findings(self) -> list[Finding]:
        return list(findings_on(self.filing, Finding.objects.all()).order_by("pk"))

    @cached_property
    def waivers(self) -> list[Proposal]:
        """The waivers in force today, and those under which the filing was signed."""
        signed_under = Waiver.objects.filter(signatures__filing=self.filing)
        is_waiver = Q(pk__in=waivers_on(self.filing).values("pk")) | Q(pk__in=signed_under.values("pk"))
        return list(with_decisions(Proposal.objects.filter(is_waiver).select_related("waiver")))

    @cached_property
    def hidden(self) -> set[Model]:
        """The findings and proposals that can tell of more than the reader's access covers."""
        proposals = [*self.adjustments, *self.waivers]
        return beyond_limit(self.reader, Finding, self.findings) | beyond_limit(self.reader, Proposal, proposals)


def beyond_limit(reader: User, model: type[M], records: Collection[M]) -> set[Model]:
    if not reader.is_limited:
        return set()
    return set[Model](records) - {*visible(model, reader).filter(pk__among=[each.pk for each in records])}


def with_decisions(proposals: QuerySet[Proposal]) -> QuerySet[Proposal]:
    return proposals.select_related("proposer").prefetch_related("decisions__made_by", "attachments").order_by("pk")


def _counts(lines: Collection[ShownLine]) -> list[int]:
    counted = Counter(line.status for line in lines)
    return [counted[status] for status in STATUSES]
