"""Finds what may be shown of the rows on which code disagrees with a rule that its own events do not state.

Whoever reads those rows may have written the rule, so the rule never vouches for what the code put in a column.
"""

from collections.abc import Sequence

from lineage_app.proofs.rows.pii_in_graph import personal_columns
from lineage_app.proofs.rows.pii_in_traces import EVERY_COLUMN, clear_in_sql, with_current_pii, with_pii
from tieout_engine.sql.parser import folded
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace


def clear_against_rule(trace: Trace, key: str, names: Sequence[str], *, only_keys: bool = False) -> set[str]:
    """Returns those of an output's columns that hold no personal data, either by its hop's rule or by the code."""
    tables = with_current_pii(trace).tables
    output = tables[key]
    assert output.hop
    inputs = [(each, _columns(each)) for each in (_with_inherited(tables[read.table]) for read in output.hop.reads)]
    keys = output.tagged(TagKey.ROW_KEY).union(*(each.tagged(TagKey.ROW_KEY) for each, _ in inputs))
    # The code's own lineage may say nothing. A name or a tag then says what a column holds.
    known = output.tagged(TagKey.AMOUNT).union(keys, *(map(folded, columns) for _, columns in inputs))
    in_doubt = personal_columns(output.dataset_pk, names)
    clear = {
        name
        for name in names
        if not any(each.is_personal(name) for each in (output, *(each for each, _ in inputs)))
        and (name not in in_doubt or folded(name) in known)
    }
    if any(each.tag(TagKey.PII) for each, _ in inputs):
        by_rule = clear_in_sql(output, inputs, names, counts_conditions=True)
        clear = {name for name in clear if folded(name) in by_rule}
    if only_keys:
        hidden = [(with_pii(each, _other_than_key(each)), columns) for each, columns in inputs]
        from_keys = keys & clear_in_sql(output, hidden, names)
        clear = {name for name in clear if folded(name) in from_keys}
    return clear


def _columns(table: Table) -> list[str]:
    return [each.name for each in table.fields]


def _with_inherited(table: Table) -> Table:
    return with_pii(table, personal_columns(table.dataset_pk, _columns(table) or [EVERY_COLUMN]))


def _other_than_key(table: Table) -> list[str]:
    return [name for name in _columns(table) or [EVERY_COLUMN] if folded(name) not in table.tagged(TagKey.ROW_KEY)]
