"""Follows one transaction forward to every line that it reached."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from django.db.models import QuerySet

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.batches import batches, grouped
from lineage_app.graph.aliases import find_dataset
from lineage_app.graph.keys import name_key
from lineage_app.graph.tags import metadata_of
from lineage_app.proofs.rows.queries import SourceRows, open_many
from reviews.examination import reconciled_rows, studies
from reviews.examination.outcomes import Outcome, Progress, Question, ReachedRow, Topic, Transaction
from reviews.examination.reconciled_rows import ReconciledExport, can_be_found_in
from reviews.filings import queries
from reviews.filings.models import FiledLine, LineProof, Watch
from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.sizes import MB
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table
from tieout_engine.verdicts import Status

# Up to these, the look-up is quicker than waking a worker.
LINES_AT_ONCE = 100
ROWS_AT_ONCE = 2_000_000
BYTES_AT_ONCE = 20 * MB
_LINES_A_BATCH = 2000


class ReachedLine(NamedTuple):
    line: FiledLine
    row: ReachedRow
    is_replaced: bool


class Journey(NamedTuple):
    reached: list[ReachedLine]
    # Lines that it may have reached, and whose rows cannot be listed.
    unknown: list[FiledLine]


class _Match(NamedTuple):
    row: ReachedRow
    is_exact: bool


def journey(reader: User, transaction: Transaction) -> Journey:
    """Returns the lines that a transaction reached. Raises InProgress while a worker looks through many."""
    if (found := quick_journey(reader, transaction)) is not None:
        return found
    proofs = LineProof.objects.filter(pk__in=_candidates(reader, transaction).values("pk")).order_by("pk")
    question = Question(Topic.FORWARD, queries.rows_versions(proofs), transaction=transaction, reader=reader.pk)
    states = list(proofs.values_list("evidence_digest", "status"))
    return _joined(reader, studies.outcome_of(question, states))


def quick_journey(reader: User, transaction: Transaction) -> Journey | None:
    """Returns the lines that a transaction reached, or None if finding them would take a worker."""
    reader.require(Ability.READ_ROWS)
    if transaction.snapshot and not (transaction.key.isascii() and transaction.key.isdecimal()):
        raise BadInput("With a snapshot, give the row's number in it.", field="key")
    ids = list(_candidates(reader, transaction).values_list("pk", flat=True)[: LINES_AT_ONCE + 1])
    proofs = LineProof.objects.filter(pk__in=ids).only("cell_json", "hops_document").prefetch_related("hops_document")
    if len(ids) > LINES_AT_ONCE or sum(proof.cell.row_count for proof in proofs) > ROWS_AT_ONCE:
        return None
    exports = reconciled_rows.exports_behind(ids)
    if sum(export.bytes_to_match for export in exports.values()) > BYTES_AT_ONCE:
        return None
    return _joined(reader, follow(reader, transaction, ids, exports, lambda done, total: None))


def follow(
    reader: User,
    transaction: Transaction,
    line_ids: Sequence[int],
    exports: dict[str, ReconciledExport],
    progress: Progress,
) -> Outcome:
    """Looks for the transaction in each line, under every name that the reconciled exports give it."""
    exports = reconciled_rows.readable(exports)
    names = reconciled_rows.all_names(transaction, exports)
    found: list[_Match] = []
    # By line: the datasets that it rests on without listing their rows. None where even those are not known.
    unlisted: dict[int, set[Name] | None] = {}
    # By line: the originals, as `export_of` names them, of exports in which the transaction's name is not known.
    originals: dict[int, set[str]] = {}
    for number, some in enumerate(batches(line_ids, _LINES_A_BATCH)):
        progress(_LINES_A_BATCH * number, len(line_ids))
        batch = FiledLine.objects.filter(pk__among=some).with_proofs().select_related("filing__progress")
        alike = grouped(batch, lambda line: (line.filing_id, line.proof.trace_document_id, _is_listed(line)))
        for (_, _, is_listed), lines in alike.items():
            tables = lines[0].proof.trace.tables.values()
            if is_listed:
                found += _matches_in(reader, lines, names)
            hidden = {
                Name(each.namespace, each.name)
                for each in tables
                if any(_may_hold(each, name, is_listed=is_listed) for name in names)
                and (not is_listed or (each.hop and reconciled_rows.identity(each) not in exports))
            }
            unnamed = (each for each in tables if not any(name.name and can_be_found_in(each, name) for name in names))
            stood_for = {tag.value for each in unnamed if each.ending and (tag := each.tag(TagKey.EXPORT_OF))}
            for line in lines:
                # A trace that is cut may lead anywhere.
                is_cut = any(each.verdict.status == Status.BROKEN for each in line.proof.cell.sources.values())
                unlisted[line.pk] = hidden if is_listed or (tables and not is_cut) else None
                originals[line.pk] = stood_for
    reached = _best(found)
    datasets = {Name(row.namespace, row.name) for row in reached}
    datasets |= {Name(each.namespace, each.name) for each in names if each.name}
    spellings = {written for each in datasets for written in (each.name, f"{each.namespace}/{each.name}")}
    known = {row.line for row in reached}
    unknown = [
        line
        for line, hidden in unlisted.items()
        if line not in known
        and (hidden is None or (hidden & datasets if datasets else hidden) or originals[line] & spellings)
    ]
    return Outcome(reached=reached, unknown=unknown)


def _candidates(reader: User, transaction: Transaction) -> QuerySet[FiledLine]:
    lines, name = queries.visible_lines(reader).numbers().order_by("id"), Name(transaction.namespace, transaction.name)
    # An export's row can be in lines that rest only on its original, or on another export of that.
    if not transaction.name or ((dataset := find_dataset(name)) and metadata_of(dataset.pk).originals):
        return lines
    watching = Watch.objects.filter(subject=name_key(name))
    expired = lines.exclude(filing__progress__expired_at=None)  # these watch nothing any more
    return lines.filter(filing__in=watching.values("filing")) | lines.exclude(proof__status=Status.PROVEN) | expired


def _is_listed(line: FiledLine) -> bool:
    has_rows = line.proof.status != Status.PENDING and not line.filing.progress.expired_at
    return bool(has_rows and line.proof.cell.answer)


def _may_hold(table: Table, transaction: Transaction, *, is_listed: bool) -> bool:
    if not transaction.name:
        # An original's rows stand for its export's only where they are listed.
        return table.hop is None or (table.reconciliation is not None and not is_listed)
    return (table.namespace, table.name) == (transaction.namespace, transaction.name)


def _matches_in(reader: User, lines: list[FiledLine], names: list[Transaction]) -> Iterator[_Match]:
    """Yields the rows with any of the names, in lines that have one filing and one trace."""
    trace, sources = (
        lines[0].proof.trace,
        {key for line in lines for key, s in line.proof.cell.sources.items() if s.rows},
    )
    if not (names := [name for name in names if any(can_be_found_in(trace.tables[key], name) for key in sources)]):
        return
    listed = open_many(trace, reader=reader, subject={"filing": lines[0].filing_id})
    answers = {line.pk: answer for line in lines if (answer := line.proof.cell.answer)}
    for name in names:
        for line_id, rows in listed.matching(answers, partial(_named, name)).items():
            for row in rows:
                if can_be_found_in(row.table, name):  # with today's tags, which may mask its key
                    place = row.source, row.table.namespace, row.table.name, row.number
                    reach = ReachedRow(line_id, *place, row.occurred_at, row.contribution, row.key)
                    yield _Match(reach, is_exact=bool(name.snapshot) or row.key == name.key)


def _named(name: Transaction, rows: SourceRows) -> SourceRows:
    return rows.numbered(int(name.key[:30])) if name.snapshot else rows.with_key(name.key)


def _best(found: list[_Match]) -> list[ReachedRow]:
    """Returns each row once. An id that differs in its outer spaces counts only where its dataset has no exact one."""
    has_exact = {(row.namespace, row.name) for row, is_exact in found if is_exact}
    rows = (row for row, is_exact in found if is_exact or (row.namespace, row.name) not in has_exact)
    return list({(row.line, row.source, row.number): row for row in rows}.values())


def _joined(reader: User, outcome: Outcome) -> Journey:
    visible = queries.visible_lines(reader).annotate(
        is_replaced=queries.is_replaced("filing__"), revision_note=queries.revision_note("filing__")
    )
    lines = visible.in_bulk({*(row.line for row in outcome.reached), *outcome.unknown})
    reached = [ReachedLine(lines[row.line], row, lines[row.line].is_replaced) for row in outcome.reached]
    reached.sort(key=lambda each: (each.line.filing.period, each.line.filing_id), reverse=True)
    return Journey(reached, [lines[line] for line in outcome.unknown])
