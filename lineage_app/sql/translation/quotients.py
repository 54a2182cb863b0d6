"""Finds the one division behind a translated quotient, which chooses among several roundings of it."""

from collections.abc import Iterator

from sqlglot import exp


def common_quotient(choice: exp.Case) -> exp.Div | None:
    """a / b, if every branch is that same quotient, rounded in some way."""
    operands = set()
    for branch in _branches(choice):
        if not (
            isinstance(branch, exp.Anonymous) and branch.name.lower() == "decimal_division" and branch.expressions[1:]
        ):
            return None
        dividend, divisor = branch.expressions[:2]
        operands.add((dividend.this if _is_to_decimal(dividend) else dividend, divisor))
    if len(operands) != 1:
        return None
    [(dividend, divisor)] = operands
    return exp.Div(this=exp.paren(dividend), expression=exp.paren(divisor))


def _branches(node: exp.Expr) -> Iterator[exp.Expr]:
    while isinstance(node, exp.Round) or _is_to_decimal(node):
        node = node.this
    if not isinstance(node, exp.Case):
        yield node
        return
    for branch in (*(each.args["true"] for each in node.args["ifs"]), node.args.get("default") or exp.null()):
        yield from _branches(branch)


def _is_to_decimal(node: exp.Expr) -> bool:
    return type(node) is exp.Cast and node.to.is_type("decimal")
