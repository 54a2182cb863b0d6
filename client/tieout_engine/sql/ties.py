"""Detects the ties that sorting the rows both ways does not show.

Reversed, the middle one of three rows stays where it was, and every row keeps its neighbours. So a window that counts
rows off is asked outright whether it counts from, or up to, a row that sorts like the next.
"""

from sqlglot import exp

from tieout_engine.sql.expressions import depends_on_order, function_of, sort_order


def peers_in(window: exp.Window) -> exp.Window:
    """Returns an expression for how many rows the window sorts like this one."""
    keys = [*(window.args.get("partition_by") or []), *(each.this for each in sort_order(window))]
    return exp.Window(this=exp.Count(this=exp.Star()), partition_by=[each.copy() for each in keys])


def counts_among_ties(window: exp.Window) -> exp.Expr | None:
    """Returns a condition for the rows where a window counts from or to a tie, or None if reversing shows all."""
    if not (steps := _steps(window)):
        return None
    keys = [each.this for each in sort_order(window)]
    sorted_by: exp.Expr = exp.Anonymous(this="hash", expressions=[exp.null(), *(key.copy() for key in keys)])
    function = function_of(window)
    skips_nulls = isinstance(window.this, exp.IgnoreNulls) and isinstance(function, exp.Lag | exp.Lead)
    if skips_nulls:
        sorted_by = exp.case().when(exp.paren(function.this).is_(exp.null()).not_(), sorted_by)

    def keys_at(way: type[exp.Expr], offset: exp.Expr) -> exp.Expr:
        call, other = way(this=sorted_by.copy(), offset=offset.copy()), window.copy()
        other.set("this", exp.IgnoreNulls(this=call) if skips_nulls else call)
        other.set("spec", None)
        return other

    cuts = [keys_at(way, offset).eq(keys_at(way, exp.paren(offset) + beyond)) for way, offset, beyond in steps]
    return exp.or_(peers_in(window) > 1, *cuts)


def _steps(window: exp.Window) -> list[tuple[type[exp.Expr], exp.Expr, int]]:
    """Returns, for each row that a window counts to: which way, how far, and the step to the row it leaves out."""
    function, frame = function_of(window), window.args.get("spec")
    if isinstance(function, exp.Lag | exp.Lead):
        offset = function.args.get("offset")
        return [] if offset is None or offset == exp.Literal.number(1) else [(type(function), offset, -1)]
    if frame is None or isinstance(function, exp.RowNumber) or not depends_on_order(window):
        return []
    steps: list[tuple[type[exp.Expr], exp.Expr, int]] = []
    for edge in ("start", "end") if frame.text("kind").upper() == "ROWS" else ():
        if isinstance(offset := frame.args.get(edge), exp.Expr):
            is_before = frame.text(f"{edge}_side").upper() == "PRECEDING"
            steps.append((exp.Lag if is_before else exp.Lead, offset, 1 if is_before == (edge == "start") else -1))
    return steps
