"""Finds the rows at a hop that flow into a line, and the rows that a hop left out."""

from collections.abc import Collection
from decimal import Decimal
from functools import cache

from msgspec import structs

from lineage_app.proofs.replays.queries import reusable_proofs
from lineage_app.proofs.rows.pii_in_traces import with_current_pii, with_inherited_pii
from lineage_app.proofs.rows.queries import Subtotal
from lineage_app.snapshots import store
from reviews.examination.evidence import cell_of, replayed_hops, root_of
from reviews.examination.outcomes import Outcome, Progress, RowFile, ShownColumn
from reviews.filings.models import FiledLine
from reviews.filings.traced_files import filing_workspace
from tieout_engine import answers
from tieout_engine.backends import values
from tieout_engine.backends.values import parquet
from tieout_engine.hops.testers import open_hops
from tieout_engine.prover import prove
from tieout_engine.tables.contents import open_content
from tieout_engine.tags import HeldTag, TagKey
from tieout_engine.trace.exclusions import left_out
from tieout_engine.traces import Ending, Trace
from tieout_engine.verdicts import CellProof, Status, Unproven

# In a list. A row's own page has them all.
MAX_COLUMNS = 8


def rows_at(line: FiledLine, key: str, progress: Progress) -> Outcome:
    trace = tagged(line, [key])
    proof = proved_from(line, trace, [key], progress)
    answer = proof.answer or proof.partial_answer
    assert answer
    return _with_columns(line, answer, trace, [key])


def proved_from(line: FiledLine, trace: Trace, keys: Collection[str], progress: Progress) -> CellProof:
    """Proves a line as though its trace ended at these tables, which gives their rows in it. Raises Unproven."""
    as_sources = {key: structs.replace(trace.tables[key], hop=None, ending=Ending.SYSTEM_OF_RECORD) for key in keys}
    cut = Trace(trace.tables | as_sources).behind(root_of(trace))
    tested = reusable_proofs(cut)
    with filing_workspace(line.filing_id) as space:
        [proof] = prove(cut, [cell_of(line, cut)], space, progress, tested=tested)
    if not (proof.answer or (proof.partial_answer and proof.reached.keys() & keys)):
        reason = next((verdict.reason for verdict in proof.verdicts if verdict.status != Status.PROVEN), "")
        raise Unproven(f"The line cannot be followed back to this hop's rows. {reason}".strip())
    if proof.computed != line.proof.cell.computed:
        raise Unproven("The snapshots no longer give the value that was tested.")
    return proof


def rows_left_out(line: FiledLine, key: str, progress: Progress) -> Outcome:
    trace = tagged(line, [key]).behind(key)
    hop = trace.tables[key].hop
    assert hop
    progress(1, 3)
    with filing_workspace(line.filing_id) as space:
        answer = left_out(trace, key, space)
    progress(2, 3)
    return _with_columns(line, answer, trace, dict.fromkeys(read.table for read in hop.reads))


def tagged(line: FiledLine, keys: Collection[str]) -> Trace:
    """Returns the line's trace with the inherited `pii` and `amount` tags on the tables up to these."""
    whole = with_current_pii(line.proof.trace)
    with filing_workspace(line.filing_id) as space:
        content_of = cache(lambda each: open_content(whole.tables[each], space, verify=False))

        def columns_of(each: str) -> list[str] | None:
            try:
                return content_of(each).names
            except (Unproven, OSError):
                return None

        wanted = {each for key in keys for each in whole.behind(key).tables}
        upstream = Trace({key: table for key, table in whole.tables.items() if key in wanted})
        behind = with_inherited_pii(upstream, columns_of, replayed_hops(line.proof.cell))
        # Without these, a hop that multiplies by a rate could not tell which is which.
        for each, amounts in open_hops(behind, content_of, space).amounts.items():
            if (table := behind.tables[each]).hop and (names := columns_of(each)):
                tags = [HeldTag(TagKey.AMOUNT.value, names[number], "true", "") for number in sorted(amounts)]
                behind.tables[each] = structs.replace(table, tags=[*table.tags, *tags])
    return Trace(whole.tables | behind.tables)


def _with_columns(line: FiledLine, answer: str, trace: Trace, sources: Collection[str]) -> Outcome:
    """Returns the rows with their own non-personal values, since a row in mid-pipeline seldom has an id."""
    path, parts, columns = store.derived_path(answers.file_of(answer)), [], {}
    with filing_workspace(line.filing_id) as space:
        contents = {key: open_content(trace.tables[key], space) for key in sources}
        space.open_afresh([path, *(each.path for each in contents.values())])
        for key, content in contents.items():
            clear = [n for n, name in enumerate(content.names) if not trace.tables[key].is_personal(name)][:MAX_COLUMNS]
            typed = [(content.names[n], content.types[n]) for n in clear]
            columns[key] = [
                ShownColumn(name, bool(values.exact_scale(kind)), values.is_float(kind)) for name, kind in typed
            ]
            texts = ", ".join(values.as_text(f"t.c{n}", content.types[n]) for n in clear)
            parts.append(
                f"SELECT a.* EXCLUDE (file_row_number, ordinal), CAST([{texts}] AS VARCHAR[]) AS fields "
                f"FROM {answers.relation(answer, path)} a JOIN {content.relation} t USING (_row) "
                f"WHERE a.source = {values.literal(key)}"
            )
        draft = space.file(f"FROM ({' UNION ALL '.join(parts)}) ORDER BY source, _row")
        sums = space.rows(f"SELECT source, count(*), sum(contribution) FROM {parquet(draft)} GROUP BY 1 ORDER BY 1")
        subtotals = {key: Subtotal(int(rows), None if total is None else Decimal(total)) for key, rows, total in sums}
        file = RowFile(space.keep(draft), subtotals, columns)
    return Outcome(files={"": file}, trace=Trace({key: trace.tables[key] for key in sources}))
