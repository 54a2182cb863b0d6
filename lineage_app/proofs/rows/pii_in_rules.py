"""Finds what may be shown of the rows on which code disagrees with a rule that its own events do not state.

Whoever reads those rows may have written the rule, so the rule never vouches for what the code put in a column.
"""

from collections.abc import Sequence

from sqlglot import exp

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.proofs.rows.pii_in_graph import personal_columns
from lineage_app.proofs.rows.pii_in_traces import EVERY_COLUMN, origins_in_sql, with_current_pii, with_pii
from tieout_engine.sql.parser import dialect_of, folded, parse
from tieout_engine.tags import TagKey
from tieout_engine.traces import Table, Trace


class RuleColumns:
    """The columns of an output, and what its hop's rule makes each one from."""

    def __init__(self, trace: Trace, key: str, names: Sequence[str]) -> None:
        tables = with_current_pii(trace).tables
        self._output, self._names = tables[key], names
        hop = self._output.hop
        assert hop
        self._inputs = [_with_inherited(tables[read.table]) for read in hop.reads]
        self._sql, self._dialect = hop.sql, dialect_of(hop.dialect, self._inputs, [self._output])
        self._origins = origins_in_sql(self._output, [(each, _columns(each)) for each in self._inputs], names)
        self._has_pii = any(each.tag(TagKey.PII) for each in self._inputs)
        # Conditions count too, since one can spell a value out.
        self._personal = {
            name: [each for each in origins if self._inputs[each.input].is_personal(each.column)]
            for name, origins in self._origins.items()
        }

    @property
    def tests_personal_data(self) -> bool:
        """Whether the rule may do more with a personal column than copy it. Which rows disagree then tells of it."""
        uses = ((name, each) for name, origins in self._personal.items() for each in origins)
        is_used = any(each.role or each.expression or folded(each.column) != name for name, each in uses)
        return is_used or (self._has_pii and not self._origins)

    def clear_for(self, reader: User) -> set[str]:
        """Returns the columns with no personal data by the rule or by the code, or only the keys among them."""
        output, tables = self._output, [self._output, *self._inputs]
        # The code's own lineage may say nothing. A name or a tag then says what a column holds.
        known = output.tagged(TagKey.AMOUNT) | output.tagged(TagKey.ROW_KEY)
        known |= {folded(name) for each in self._inputs for name in (*_columns(each), *each.tagged(TagKey.ROW_KEY))}
        keys = {name for each in tables for name in each.tagged(TagKey.ROW_KEY)}
        in_doubt = personal_columns(output.dataset_pk, self._names)
        return {
            name
            for name in self._names
            if not any(each.is_personal(name) for each in tables)
            and (name not in in_doubt or folded(name) in known)
            and (not self._has_pii or self._personal.get(folded(name)) == [])
            and (reader.can(Ability.READ_ROWS) or (folded(name) in keys and self._copies_a_key(folded(name))))
        }

    def _copies_a_key(self, name: str) -> bool:
        """Returns whether a column is an input's key as it stands. One that the rule makes up could hold any value."""
        sources = [each for each in self._origins.get(name, ()) if each.role is None]
        are_keys = (
            not each.expression and folded(each.column) in self._inputs[each.input].tagged(TagKey.ROW_KEY)
            for each in sources
        )
        # A branch of constants has no origins.
        return bool(sources) and all(are_keys) and not parse(self._sql, self._dialect)[0].find(exp.SetOperation)


def _columns(table: Table) -> list[str]:
    return [each.name for each in table.fields]


def _with_inherited(table: Table) -> Table:
    return with_pii(table, personal_columns(table.dataset_pk, _columns(table) or [EVERY_COLUMN]))
