"""Finds the filings, lines and rows that a reader may see, and checks what state a filing is in."""

from collections.abc import Callable, Collection
from datetime import date
from functools import cache, reduce
from operator import add

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.lookups import Exact
from django.http import Http404

from lineage_app.accounts.limits import visible, within_limit
from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import Gone, WrongState
from lineage_app.graph.aliases import with_other_names
from lineage_app.graph.models import Dataset
from lineage_app.journal.models import Entry, Subject
from lineage_app.proofs.rows.pii_in_traces import with_current_pii, with_inherited_pii
from lineage_app.proofs.rows.queries import SourceRows, Subtotal, open_rows
from reviews.filings.models import ATTESTED, REVISED, FiledLine, Filing, Freeze, LineProof, Progress, Report, Watch
from reviews.filings.models.documents import Document
from reviews.filings.models.lines import FiledLineQuerySet
from tieout_engine.text import quoted
from tieout_engine.traces import Table, Trace
from tieout_engine.verdicts import Status

# These can be megabytes, and a filing has its own copy.
DEFINITION = ("report__definition", "report__form_json")


@within_limit(Filing)
def of_their_periods(reader: User) -> Q:
    """Returns the condition that a record's `entity` and `period` are within a limited auditor's access."""
    return Q(period__range=reader.periods) & (Q(entity__in=reader.entities) if reader.entities else Q())


def visible_filings(reader: User) -> QuerySet[Filing]:
    """Returns the filings that the reader may see. Every list and look-up of filings starts here."""
    return visible(Filing, reader)


def live_filings(reader: User) -> QuerySet[Filing]:
    """Returns the reader's filings that are neither replaced nor expired."""
    return visible_filings(reader).filter(~is_replaced(), progress__expired_at=None)


def with_status_counts(filings: QuerySet[Filing]) -> QuerySet[Filing]:
    counts = {status.value: F(f"progress__{status}") for status in Status}
    return filings.annotate(
        line_count=reduce(add, counts.values()), is_replaced=is_replaced(), revision_note=revision_note(), **counts
    )


@cache
def is_replaced(path: str = "") -> Exists:
    """Returns the condition that a filing was discarded, or replaced by a later one of its report, entity and period.

    One person's draft does not take the place of what three have signed. Discarding one brings no earlier one back.
    `path` leads to the filing.
    """
    same = {name: OuterRef(path + name) for name in ("report", "entity", "period")}
    is_unfinished = ~Q(Exact(OuterRef(f"{path}progress__signed_as"), Value(ATTESTED)))
    takes_its_place = (is_unfinished | Q(freeze__isnull=False)) & Q(pk__gt=OuterRef(f"{path}pk"))
    return Exists(Filing.objects.filter(takes_its_place | Q(pk=OuterRef(f"{path}pk"), discard__isnull=False), **same))


@cache
def revision_note(path: str = "") -> Case:
    """Returns an expression for a label such as "Replaced" or "Draft amendment". `path` leads to the filing."""
    is_amendment = Q(**{f"{path}amends__isnull": False})
    return Case(
        When(Q(**{f"{path}discard__isnull": False}), then=Value("Discarded")),
        When(is_replaced(path), then=Value("Replaced")),
        When(is_amendment & Q(**{f"{path}progress__signed_as": ""}), then=Value("Draft amendment")),
        When(is_amendment, then=Value("Amendment in force")),
        default=Value(""),
    )


def same_as(filing: Filing, path: str = "") -> Q:
    """Returns the condition of having this filing's report, entity and period. `path` leads to the other filing."""
    return Q(**{f"{path}report": filing.report_id, f"{path}entity": filing.entity, f"{path}period": filing.period})


def latest_unreplaced(report: Report, entity: str, period: date) -> Filing | None:
    """Returns the filing that a new one would replace or amend."""
    return report.filings.filter(~is_replaced(), entity=entity, period=period).order_by("pk").last()


def find_filing(reader: User, filing_id: int) -> Filing:
    filings = visible_filings(reader).select_related("report", "created_by", "progress", "freeze", "discard__made_by")
    filings = filings.defer(*DEFINITION).annotate(is_replaced=is_replaced(), revision_note=revision_note())
    if (filing := filings.filter(pk=filing_id).first()) is None:
        raise Http404(f"There is no filing {filing_id}.")
    return filing


def lock_filing(filing_id: int) -> Filing:
    """Returns a filing as it is now. Until the transaction ends, no worker or person can change it or its lines."""
    filings = Filing.objects.select_for_update(no_key=True, of=["self"])
    return filings.select_related("report").defer(*DEFINITION).get(pk=filing_id)


def find_line(reader: User, filing_id: int, code: str) -> FiledLine:
    shared = "proof__trace_document", "proof__hops_document"
    line = find_filing(reader, filing_id).lines.select_related(*shared, "later_proof").filter(code=code).first()
    if line is None:
        raise Http404(f"Filing {filing_id} has no line {quoted(code)}.")
    return line


def visible_lines(reader: User) -> FiledLineQuerySet:
    lines = FiledLine.objects.filter(filing__in=visible_filings(reader))
    return lines.select_related("filing", "proof").defer("proof__cell_json")


def filings_resting_on(reader: User, dataset: Dataset) -> QuerySet[Filing]:
    watches = Watch.objects.filter(subject__in=with_other_names([dataset.key]))
    return visible_filings(reader).filter(pk__in=watches.values("filing"))


def standing_filings_on(subjects: Collection[str]) -> QuerySet[Filing]:
    """Returns every unreplaced filing that touches one of these dataset keys or snapshots, oldest period first.

    Expired filings are among them. So is one that touched a subject before it was refreshed, or only after signing.
    """
    standing = Filing.objects.filter(~is_replaced())
    watching = Watch.objects.filter(subject__among=subjects).values("filing")
    # These watch nothing any more, but keep their traces.
    expired, wanted = standing.exclude(progress__expired_at=None), set(subjects)
    touching = traces_with(expired, lambda table: not wanted.isdisjoint((table.dataset_key, table.snapshot)))
    found = standing.filter(Q(pk__in=watching) | Q(pk__among=list(touching)))
    return found.select_related("report", "progress").defer(*DEFINITION).order_by("period", "entity", "pk")


def traces_with(filings: QuerySet[Filing], is_wanted: Callable[[Table], bool]) -> dict[int, list[str]]:
    """Returns the digests of the filings' traces that have a wanted table, by the id of each filing that has any."""
    proofs = LineProof.objects.filter(line__filing__in=filings.order_by().values("pk"))
    pairs = list(proofs.values_list("line__filing", "trace_document").distinct())
    documents = Document.objects.filter(pk__among={digest for _, digest in pairs if digest})
    wanted = {each.pk for each in documents.iterator(20) if any(map(is_wanted, each.trace.tables.values()))}
    found: dict[int, list[str]] = {}
    for filing, digest in pairs:
        if digest in wanted:
            found.setdefault(filing, []).append(digest)
    return found


def earlier_filings(reader: User, filing: Filing) -> QuerySet[Filing]:
    """Returns the unreplaced filings of earlier periods, latest first. Each comes before its unsigned amendment."""
    earlier = visible_filings(reader).filter(report=filing.report_id, entity=filing.entity, period__lt=filing.period)
    return earlier.filter(~is_replaced()).order_by("-period", "id")


def prior_filing(reader: User, filing: Filing) -> Filing | None:
    """Returns the filing that this one is compared with, if the reader may see one."""
    return earlier_filings(reader, filing).select_related("progress").first()


def revision_entries(filing: Filing) -> QuerySet[Entry]:
    """Returns the journal entries that changed the draft, oldest first."""
    about_it = Subject.objects.filter(record=Subject.name_of(filing))
    return Entry.objects.filter(pk__in=about_it.values("entry"), kind=REVISED).order_by("pk")


def last_pinned_by(filing: Filing) -> int:
    """Returns the id of the journal entry by which a person last created or revised the filing."""
    last = revision_entries(filing).exclude(actor=None).last() if filing.revision else None
    return last.pk if last else filing.entry_id


def has_been_replaced(filing: Filing) -> bool:
    return Filing.objects.filter(is_replaced(), pk=filing.pk).exists()


def require_unexpired(filing_id: int) -> None:
    if expired := Progress.objects.filter(filing=filing_id, expired_at__isnull=False).first():
        raise Gone(
            f"The evidence of the filing for {expired.filing.period} expired on {expired.expired_at:%Y-%m-%d}, "
            f"under expiry {expired.expired_under_id}. Its figures, statuses and signatures are kept."
        )


def require_draft(filing: Filing) -> None:
    require_unexpired(filing.pk)
    if Freeze.objects.filter(filing=filing).exists():
        raise WrongState("This filing is signed, and cannot change. Create an amendment.")
    if has_been_replaced(filing):
        raise WrongState(why_replaced(filing))


def why_replaced(filing: Filing) -> str:
    return "This draft was discarded." if hasattr(filing, "discard") else "A later filing has replaced this one."


def latest_filings() -> list[Filing]:
    """Returns, for each report and entity, the last filing of its latest period."""
    same = Filing.objects.filter(report=OuterRef("report"), entity=OuterRef("entity"), discard=None)
    latest = Filing.objects.filter(pk=Subquery(same.order_by("-period", "-pk").values("pk")[:1]))
    return list(latest.select_related("report").defer(*DEFINITION).order_by("pk"))


def require_traced(line: FiledLine) -> None:
    require_unexpired(line.filing_id)
    if line.proof.status == Status.PENDING:
        raise WrongState("This line is still being traced. Ask again once it is no longer pending.")


def rows_versions(proofs: QuerySet[LineProof]) -> list[tuple[int, str]]:
    brief = proofs.order_by("pk").only("rows_digest", "tested_at", "evidence_digest")
    return [(proof.pk, proof.rows_version) for proof in brief]


def open_list(
    reader: User, line: FiledLine, name: str, answer: str, trace: Trace, subtotals: dict[str, Subtotal] | None = None
) -> SourceRows:
    """Returns the rows in a derived file, which the journal names as the line's list `name`."""
    subject = {"filing": line.filing_id, "line": line.code, "list": name}
    return open_rows(answer, trace, reader=reader, subject=subject, subtotals=subtotals)


def source_rows(reader: User, line: FiledLine) -> SourceRows | None:
    """Returns the source rows behind a line, or None where they cannot be reached."""
    reader.require(Ability.READ_ROWS)
    require_traced(line)
    cell = line.proof.cell
    if cell.answer is None:
        return None
    subtotals = {
        key: Subtotal(source.rows, None if cell.not_a_sum else source.amount)
        for key, source in cell.sources.items()
        if source.rows
    }
    return open_list(reader, line, "sources", cell.answer, line.proof.trace, subtotals)


def reached_rows(reader: User, line: FiledLine) -> SourceRows | None:
    """Returns the rows as far back as they could be followed, for a line whose source rows cannot all be reached."""
    reader.require(Ability.READ_ROWS)
    require_traced(line)
    if (answer := line.proof.cell.partial_answer) is None:
        return None
    subtotals = {each.step.key: Subtotal(each.rows, each.amount) for each in line.proof.steps.reached}
    # Personal data may have flowed into any column of a hop's output. The hop's own list works out which.
    masked = with_inherited_pii(with_current_pii(line.proof.trace), columns_of=lambda key: None, replayed={})
    return open_list(reader, line, "reached", answer, masked, subtotals)
