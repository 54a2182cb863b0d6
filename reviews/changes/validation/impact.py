"""What a difference in logic, or in a mapping table, does to each line of a filing."""

from collections.abc import Callable, Collection, Container, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from msgspec import structs

from lineage_app.core.batches import grouped
from lineage_app.proofs.replays.queries import reusable_proofs
from lineage_app.proofs.rows.engine import on_failure
from reviews.changes.validation.outcomes import Impact, LineImpact
from reviews.examination import row_changes
from reviews.examination.evidence import cell_of, replayed_hops, root_of
from reviews.examination.movements import blank_as_no_rows
from reviews.examination.prior_logic import LineValue
from reviews.filings.models import FiledLine, Filing, LineProof, Watch
from reviews.filings.queries import latest_filings, rows_versions
from reviews.filings.traced_files import filing_workspace
from tieout_engine import money
from tieout_engine.digests import digest_of
from tieout_engine.hops.single_hop import read_cells
from tieout_engine.prover import prove
from tieout_engine.report_lines import LineKind
from tieout_engine.text import quoted
from tieout_engine.traces import Hop, Table, Trace
from tieout_engine.verdicts import CellProof, Fault, HopProof, Status, Unproven, Verdict
from tieout_engine.what_if import WhatIf, carry_through

# Returns a table to put in a recorded one's place in a filing, or None to keep it.
Substitution = Callable[[Filing, Table, Trace], Table | None]


def filings_on(dataset_keys: Collection[str]) -> list[Filing]:
    """Returns the latest filings that rest on any of these datasets."""
    latest = latest_filings()
    watching = set(Watch.objects.filter(filing__in=latest, subject__in=dataset_keys).values_list("filing", flat=True))
    return [filing for filing in latest if filing.pk in watching]


def proofs_digest(filings: Sequence[Filing]) -> str | None:
    """Returns a digest that changes whenever the impact on these filings could, or None while a line is traced."""
    proofs = LineProof.objects.filter(line__filing__in=filings)
    return None if proofs.filter(status=Status.PENDING).exists() else digest_of(rows_versions(proofs))


def measure(
    dataset_keys: Collection[str],
    before: Substitution,
    after: Substitution,
    *,
    with_rows: bool = True,
    is_excused: Callable[[Hop], bool] = lambda hop: False,
) -> Impact:
    """Returns the impact on the latest filings, as `measure_filing` finds it for each."""
    impact = Impact()
    for filing in filings_on(dataset_keys):
        found = measure_filing(filing, dataset_keys, before, after, with_rows=with_rows, is_excused=is_excused)
        impact.lines += found.lines
        impact.sources.tables |= found.sources.tables
        impact.assumptions = list(dict.fromkeys(impact.assumptions + found.assumptions))
        impact.failures = list(dict.fromkeys(impact.failures + found.failures))
    return impact


def as_filed(filing: Filing, table: Table, trace: Trace) -> None:
    """The substitution that keeps every table."""


def measure_filing(
    filing: Filing,
    dataset_keys: Collection[str],
    before: Substitution,
    after: Substitution,
    *,
    with_rows: bool = True,
    is_excused: Callable[[Hop], bool] = lambda hop: False,
    is_reached: Callable[[Table], bool] = lambda table: True,
    codes: Container[str] | None = None,
) -> Impact:
    """Computes each of the filing's lines that rests on one of the datasets in two ways, and returns the differences.

    Only the hops after a substituted table are run. A hop that breaks is a failure, unless it `is_excused`. With
    `is_reached`, only some of the datasets' tables count, and with `codes` only some lines. The lines of an expired
    filing are listed as not measured.
    """

    def is_wanted(table: Table) -> bool:
        return table.dataset_key in dataset_keys and is_reached(table)

    if expired_at := filing.progress.expired_at:
        return not_measured(filing, is_wanted, f"The filing's evidence expired on {expired_at:%Y-%m-%d}.")
    groups = _lines_on(filing, is_wanted, codes)
    lines = _in_order(groups)
    recorded = Trace({key: table for group in groups for key, table in group.trace.tables.items()})
    replayed = {key for group in groups for key in group.replayed}
    with filing_workspace(filing.pk) as space:
        old, new = (carry_through(recorded, partial(each, filing), replayed, space) for each in (before, after))
    tested = reusable_proofs(recorded)
    starts, ends = (_line_values(filing, groups, what_if, tested, with_rows) for what_if in (old, new))
    failures, replaced = [reason for hop, reason in new.broken if not is_excused(hop)], new.changed - new.rerun
    compared = []
    for line in lines:
        pair = starts[line.pk], ends[line.pk]
        found = _compared(line, *pair)
        if line.filed is None and (found.movement == 0 or all(each.cell.is_blank for each in pair)):
            continue  # it is known to stay blank
        if reasons := _unrepeatable(pair[1].cell, replaced):
            found, failures = structs.replace(found, after=None, remark=reasons[0]), failures + reasons
        compared.append((found, pair))
    impact = Impact([line for line, _ in compared], failures=list(dict.fromkeys(failures)))
    impact.assumptions = list(dict.fromkeys(old.assumptions + new.assumptions))
    if with_rows:
        _add_rows(impact, filing, compared)
    return impact


def not_measured(filing: Filing, is_reached: Callable[[Table], bool], remark: str) -> Impact:
    """Returns each line that rests on a reached table, as not measured."""
    return Impact(unmeasured(_in_order(_lines_on(filing, is_reached)), remark))


def unmeasured(lines: Iterable[FiledLine], remark: str) -> list[LineImpact]:
    """Returns the lines with their computed values, and why no other is known. A blank one might have had a value."""
    return [structs.replace(line_impact(line), before=line.proof.computed, remark=remark) for line in lines]


def line_impact(line: FiledLine) -> LineImpact:
    """Returns the line's names and unit, without any values."""
    filing = line.filing
    named = LineImpact(filing.pk, filing.report.slug, filing.entity, filing.period, line.code, line.label)
    named.kind, named.scale = line.definition.kind, line.scale
    if line.is_amount:
        named.currency = filing.currency
    return named


class _Group(NamedTuple):
    """Lines that have one trace, in which the same hops are proven."""

    trace: Trace
    replayed: frozenset[str]
    lines: list[FiledLine]


def _lines_on(filing: Filing, is_wanted: Callable[[Table], bool], codes: Container[str] | None = None) -> list[_Group]:
    """Returns the filing's lines that rest on any wanted table."""
    groups = []
    numeric = (line for line in filing.lines.filter(text="").with_proofs() if line.definition.kind != LineKind.TEXT)
    numeric = (line for line in numeric if codes is None or line.code in codes)
    for lines in grouped(numeric, lambda line: line.proof.trace_document_id).values():
        trace = lines[0].proof.trace
        if any(map(is_wanted, trace.tables.values())):
            alike = grouped(lines, lambda line: frozenset(replayed_hops(line.proof.cell)))
            groups += [_Group(trace, replayed, some) for replayed, some in alike.items()]
    return groups


def _in_order(groups: list[_Group]) -> list[FiledLine]:
    return sorted((line for group in groups for line in group.lines), key=lambda line: (line.position, line.pk))


def _unrepeatable(cell: CellProof, replaced: Collection[str]) -> list[str]:
    """Returns the reasons why a column that the line uses can differ from run to run in the hops that are replaced."""
    verdicts = (cell.hops[key].verdict for key in sorted(replaced) if key in cell.hops)
    return [verdict.reason for verdict in verdicts if verdict.fault == Fault.NONDETERMINISM]


def _line_values(
    filing: Filing, groups: list[_Group], what_if: WhatIf, tested: dict[str, HopProof], with_rows: bool
) -> dict[int, LineValue]:
    """Returns each line's value in the what-if, by the line's id."""
    known: dict[int, LineValue] = {}
    changed: list[tuple[FiledLine, Trace]] = []
    wanted, behind = Trace(), cache(what_if.trace.behind)
    for group in groups:
        root = root_of(group.trace)
        if doubt := what_if.stopped.get(root) or _why_unmeasurable(group, what_if):
            unknown = LineValue(group.trace, CellProof(Verdict(Status.RECORDED, doubt)))
            known |= {line.pk: unknown for line in group.lines}
        elif root in what_if.changed:
            changed += [(line, behind(root)) for line in group.lines]
            wanted.tables |= behind(root).tables
        else:
            known |= {line.pk: LineValue(group.trace, line.proof.cell) for line in group.lines}
    if changed:
        unchanged = {key: proof for key, proof in tested.items() if key not in what_if.changed}
        work_out = partial(prove, tested=unchanged) if with_rows else read_cells
        with filing_workspace(filing.pk) as space:
            found = work_out(wanted, [cell_of(line, trace) for line, trace in changed], space)
        known |= {line.pk: LineValue(trace, cell) for (line, trace), cell in zip(changed, found, strict=True)}
    return known


def _why_unmeasurable(group: _Group, what_if: WhatIf) -> str:
    """Returns why the lines cannot be measured, if a hop that is run again is proven only for other lines."""
    unproven = what_if.rerun.intersection(group.trace.tables) - group.replayed
    for hop in filter(None, (group.trace.tables[key].hop for key in sorted(unproven))):
        return f"{quoted(hop.job)} is not proven for this line, so what it would do with other data is not known."
    return ""


def _compared(line: FiledLine, start: LineValue, end: LineValue) -> LineImpact:
    """Returns the line's two values. A blank amount or count is taken as zero."""
    named, cells = line_impact(line), (start.cell, end.cell)
    named.before, named.after = (cell.computed for cell in cells)
    if named.kind != LineKind.RATIO:
        named.before, named.after = (money.ZERO if cell.is_blank else cell.computed for cell in cells)
    if start.cell.is_blank != end.cell.is_blank:
        named.remark = "Its cell was blank." if start.cell.is_blank else "Its cell would be blank."
    for value, cell in (named.after, end.cell), (named.before, start.cell):
        if value is None:
            return structs.replace(named, after=None, remark=cell.verdict.reason or "The line has no computed value.")
    return named


def _add_rows(impact: Impact, filing: Filing, compared: list[tuple[LineImpact, row_changes.Pair]]) -> None:
    """Gives each measured line the rows that moved in it, or the reason why they are not listed."""
    lines, pairs = [], []
    for line, (start, end) in compared:
        if start.cell is end.cell or line.difference is None or (start.cell.is_blank and end.cell.is_blank):
            continue
        start, end = blank_as_no_rows(start, end), blank_as_no_rows(end, start)
        if start.cell.not_a_sum or end.cell.not_a_sum:
            line.remark = "It is not a sum of rows."
        elif not (start.cell.answer and end.cell.answer):
            line.remark = "Its rows cannot be reached."
        else:
            lines.append(line)
            pairs.append((start, end))
    try:
        with on_failure("The rows that moved could not be listed."):
            found = row_changes.compare(pairs, [filing.pk])
    except Unproven as unproven:
        for line in lines:
            line.remark = unproven.verdict.reason
        return
    for line, pair, rows in zip(lines, pairs, found, strict=True):
        if rows:
            line.rows = rows
            impact.sources.tables |= {key: side.trace.tables[key] for side in pair for key in side.cell.sources}
