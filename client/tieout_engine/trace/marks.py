"""Evaluates a plan under other conditions, with a mark beside each value for the input rows that it is made of.

Two evaluations can give the same values from different rows. Their marks then differ.
"""

import re
from collections.abc import Sequence

from sqlglot import exp

from tieout_engine.backends import values
from tieout_engine.sql.blocks import ROWS, Block, Constants, Group, Plan, Scan, Select, Union
from tieout_engine.sql.expressions import COUNTS, POINTERS, RANKINGS, as_sql, function_of
from tieout_engine.sql.flows import ColumnsByBlock
from tieout_engine.sql.parser import RESERVED
from tieout_engine.sql.terms.splitter import terms_of
from tieout_engine.sql.terms.term import guarded
from tieout_engine.sql.units import Units
from tieout_engine.tables.contents import Content
from tieout_engine.trace.forward import Evaluation, TieOrder
from tieout_engine.units import Unit
from tieout_engine.workspace import Workspace

_CASE_BLIND = f"{RESERVED}_case_blind"
# Such a string may stand for a date or a number, and has no case to speak of.
_NO_WORD = re.compile(r"[^a-zA-Z]*([T ][^a-zA-Z]+(Z|UTC)?)?")
ORDERINGS = (exp.Ordered, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.Min, exp.Max, exp.Greatest, exp.Least)


def mark(column: int) -> str:
    """Returns the name of a column's mark. That of `ROWS` is for the input row that a count would credit."""
    return f"{RESERVED}_mark{column + 1}"


class MarkedEvaluation(Evaluation):
    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[Content],
        needed: ColumnsByBlock,
        units: Units,
        space: Workspace,
        *,
        ties: TieOrder = Evaluation.ties,
        is_case_blind: bool = False,
    ) -> None:
        self.units, self.ties, self.is_case_blind = units, ties, is_case_blind
        if is_case_blind:
            lowered = "cast_to_type(lower(CAST(x AS VARCHAR)) || chr(1) || CAST(x AS VARCHAR), x)"
            body = f"CASE WHEN typeof(x) = 'VARCHAR' THEN {lowered} ELSE x END"
            space.rows(f"CREATE OR REPLACE TEMP MACRO {_CASE_BLIND}(x) AS {body}")
        super().__init__(plan, inputs, needed, space)

    def _passed_on(self, block: Block) -> list[str]:
        return [mark(n) for n in (ROWS, *sorted(self.needed[block]))]

    def _extra(self, block: Block) -> list[str]:
        return [f"{self._mark(block, n)} AS {mark(n)}" for n in (ROWS, *sorted(self.needed[block]))]

    def _mark(self, block: Block, n: int) -> str:
        """Returns SQL for a column's mark, which is NULL where no input row is behind it."""
        match block:
            case Scan():
                return f"hash({block.input}, {n}, _row)"
            case Constants():
                return "CAST(NULL AS UBIGINT)"
            case Union():
                return f"b.{mark(n)}"
            case Select():
                return self._of_terms(block, n)
        call = None if n == ROWS else (block.aggregates if isinstance(block, Group) else block.windows)[n]
        function = call and function_of(call)
        own = (
            f"CASE WHEN m.c{n} IS NOT NULL THEN m.{mark(ROWS)} END" if isinstance(function, COUNTS) else f"m.{mark(n)}"
        )
        if isinstance(block, Group):
            return _hashed(f"sum({own})")
        if not isinstance(call, exp.Window) or isinstance(function, RANKINGS):
            return f"m.{mark(ROWS if call else n)}"
        if isinstance(function, POINTERS):
            return self._pointed_at(block, n, own)
        return _hashed(self._over(call, None, f"sum({own})"))

    def _of_terms(self, select: Select, n: int) -> str:
        is_label = n != ROWS and self.units.of[select][n].unit is Unit.LABEL and select.outputs[n].find(exp.Func)
        parts = []
        for term in terms_of(select, ROWS if is_label else n, self.units, with_constants=False):
            source, column = term.goes_to(select)
            if source is not None:
                theirs = f"{values.name(select.sources[source].alias)}.{mark(column)}"
                # In single precision, so that the last digits of a sum do not count as a difference.
                factors = (f"TRY_CAST({as_sql(each)} AS FLOAT)" for each in term.operands)
                parts.append(guarded(_hashed(theirs, str(term.sign), *factors), term.guards))
        if len(parts) < 2:
            return parts[0] if parts else "CAST(NULL AS UBIGINT)"
        return _hashed(f"list_sum([{', '.join(parts)}])")

    def _sql(self, expression: exp.Expr) -> str:
        if not self.is_case_blind:
            return as_sql(expression)
        whole = exp.Paren(this=expression.copy())
        for node in reversed(list(whole.find_all(*ORDERINGS))):
            _order_case_blind(node)
        return as_sql(whole.this)


def _hashed(value: str, *more: str) -> str:
    return f"CASE WHEN {value} IS NOT NULL THEN hash({', '.join([value, *more])}) END"


def _order_case_blind(node: exp.Expr) -> None:
    def blind(value: exp.Expr) -> exp.Expr:
        if isinstance(value, exp.All | exp.Any):
            listed = value.this.unnest()
            rows = as_sql(listed) if isinstance(listed, exp.Query) else f"SELECT unnest({as_sql(listed)})"
            return exp.var(f"{value.key.upper()} (SELECT {_CASE_BLIND}(v) FROM ({rows}) listed(v))")
        if isinstance(value, exp.Null):
            return value.copy()
        return exp.Anonymous(this=_CASE_BLIND, expressions=[value.copy()])

    parts = list(node.iter_expressions())
    if isinstance(node, exp.Min | exp.Max):
        name = "arg_min" if isinstance(node, exp.Min) else "arg_max"
        if not isinstance(node.this, exp.Distinct):
            node.replace(exp.Anonymous(this=name, expressions=[node.this.copy(), blind(node.this)]))
    elif isinstance(node, exp.Greatest | exp.Least):
        keyed = ", ".join(f"{{k: {as_sql(blind(each))}, v: {as_sql(each)}}}" for each in parts)
        pick = "list_max" if isinstance(node, exp.Greatest) else "list_min"
        node.replace(exp.var(f"{pick}(list_filter([{keyed}], lambda e: e.v IS NOT NULL)).v"))
    elif not any(each.is_string and _NO_WORD.fullmatch(each.name) for each in parts):
        for each in parts:
            each.replace(blind(each))
