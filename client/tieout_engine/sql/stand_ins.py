"""Sets aside the expressions that a replay cannot test, so that they cost only the columns that depend on them."""

from collections.abc import Callable

from sqlglot import exp

from tieout_engine.backends.recorded_sql import UNTESTED
from tieout_engine.sql import coverage
from tieout_engine.sql.expressions import has_aggregate, is_chained_call, shown
from tieout_engine.sql.functions import Functions
from tieout_engine.sql.parser import Declined, Nondeterministic
from tieout_engine.text import quoted

_CALLS = (exp.Window, exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.Localtimestamp)


def stand_in(node: exp.Expr, why: Declined, *, is_aggregate: bool = False) -> exp.Expr:
    """Returns a call that gives NULL and carries the reason. For an aggregate it is an aggregate too."""
    reason = [exp.Literal.string(str(why)), exp.Boolean(this=isinstance(why, Nondeterministic))]
    call = exp.Anonymous(this=UNTESTED, expressions=reason)
    return exp.Max(this=call) if is_aggregate or has_aggregate(node) else call


def reason_in(node: exp.Expr) -> Declined | None:
    """Returns why the node is not tested, if it is a stand-in."""
    if isinstance(node, exp.Anonymous) and node.name.lower() == UNTESTED and len(node.expressions) == 2:
        reason, is_changeable = node.expressions
        return (Nondeterministic if is_changeable.this is True else Declined)(reason.name)
    return None


def replace_unknown_functions(statement: exp.Expr, sql: str, exists: Callable[[str], bool]) -> bool:
    """Replaces each call of a function that the backend lacks, and returns whether there was one."""
    unknown = [
        (node, name)
        for node in statement.find_all(exp.Func)
        if (name := written_name(node, sql)) and name != UNTESTED and not exists(name) and not _gives_rows(node)
    ]
    for node, name in unknown:
        why = Declined(
            f"The SQL uses the function {quoted(name)}, which DuckDB does not have. "
            "Write it out in SQL, or work it out in a hop that the line does not depend on."
        )
        _replace(_output_around(node) or (node.parent if node.parent and is_chained_call(node.parent) else node), why)
    return bool(unknown)


def replace_untestable(statement: exp.Expr, sql: str, functions: Functions, *, has_clock: bool) -> None:
    """Replaces what can be run and cannot be followed. Without `has_clock`, nobody knows when the SQL ran."""
    for node in list(statement.walk()):
        name = written_name(node, sql) if isinstance(node, exp.Func) else ""
        if _is_volatile(node, name, functions) or (not has_clock and reads_clock(node, functions)):
            _replace(node, coverage.nondeterministic(name.upper() or coverage.function_name(node)))
        elif why := coverage.untraced_value(node, is_aggregate=name in functions.aggregates):
            whole = node.parent if isinstance(node, exp.Lambda) and node.parent else node
            _replace(whole, why, is_aggregate=name in functions.aggregates)


def reads_clock(node: exp.Expr, functions: Functions) -> bool:
    return isinstance(node, _CLOCKS) or (isinstance(node, exp.Anonymous) and node.name.lower() in functions.clocks)


def written_name(function: exp.Func, sql: str) -> str:
    """Returns the name as the SQL spells it, which is not always sqlglot's. It is empty for an operator."""
    if isinstance(function, exp.Anonymous):
        return function.name.lower()
    start, end = function.meta.get("start"), function.meta.get("end")
    name = "" if start is None or end is None else sql[start : end + 1].lower()
    return name if name.isidentifier() else ""


def _is_volatile(node: exp.Expr, name: str, functions: Functions) -> bool:
    if not isinstance(node, exp.Func) or isinstance(node, _CLOCKS):
        return False
    if name == "age":  # of one date it counts from today, by a clock that a replay cannot set
        return len(list(node.iter_expressions())) < 2
    is_keyword = isinstance(node, exp.Localtime | exp.SessionUser) or node.sql_name().startswith("CURRENT_")
    return is_keyword or name in functions.volatile


def _output_around(node: exp.Expr) -> exp.Expr | None:
    """Returns the whole of the named column that the node is in. Around a NULL of no type, the rest may not bind."""
    alias = node.find_ancestor(exp.Alias, exp.Select)
    return alias.this if isinstance(alias, exp.Alias) and isinstance(alias.parent, exp.Select) else None


def _gives_rows(function: exp.Func) -> bool:
    return isinstance(function.parent, exp.Table | exp.Lateral) or isinstance(function, exp.UDTF | exp.GenerateSeries)


def _replace(node: exp.Expr, why: Declined, *, is_aggregate: bool = False) -> None:
    while isinstance(node.parent, _CALLS) and node.arg_key == "this":
        node = node.parent
    if node.parent is None or node.find(exp.Explode, exp.Unnest):  # it makes rows, so it is declined whole
        return
    replacement = stand_in(node, why, is_aggregate=is_aggregate and not isinstance(node, exp.Window))
    is_output = isinstance(node.parent, exp.Select) and node.arg_key == "expressions"
    node.replace(exp.alias_(replacement, shown(node), quoted=True) if is_output else replacement)
