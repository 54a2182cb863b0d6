"""Reads the filter by which a person names bad rows. It is a plain condition on one row, and can reach nothing else."""

from sqlglot import exp

from tieout_engine import memory
from tieout_engine.backends.base import LimitReached
from tieout_engine.errors import BadInput
from tieout_engine.sql.expressions import as_sql
from tieout_engine.sql.parser import Declined, parse
from tieout_engine.tables.contents import Content
from tieout_engine.text import quoted

MAX_LENGTH = 10_000
_TESTS = (
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ),
    *(exp.In, exp.Between, exp.Is, exp.Like, exp.ILike, exp.And, exp.Or, exp.Not),
)
_PARTS = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.Cast, exp.DataType),
    *(exp.DataTypeParam, exp.Neg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Abs, exp.Coalesce),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.Year, exp.Month),
)
_EXAMPLE = "Write a condition on the row's own columns, such as: branch = '12' AND amount > 1000"


def read_condition(text: str) -> exp.Expr:
    """Raises BadInput unless the text is one condition, made only of columns, values and simple operators."""
    if len(text) > MAX_LENGTH:
        raise BadInput(f"The filter is longer than {MAX_LENGTH:,} characters. Give the rows' keys.", field="where")
    try:
        with memory.limited():
            statements = parse(text, "duckdb")
    except (Declined, LimitReached) as problem:
        raise BadInput(f"{problem} {_EXAMPLE}", field="where") from problem
    if len(statements) != 1 or not isinstance(statements[0].unnest(), (*_TESTS, exp.Column)):
        raise BadInput(f"The filter is not one condition. {_EXAMPLE}", field="where")
    for node in statements[0].walk():
        is_qualified = isinstance(node, exp.Column) and node.table
        if type(node) not in (*_TESTS, *_PARTS) or is_qualified or (isinstance(node, exp.In) and not node.expressions):
            raise BadInput(f"A filter cannot use {quoted(node.sql('duckdb'))}. {_EXAMPLE}", field="where")
    return statements[0]


def columns_in(text: str) -> set[str]:
    return {column.name for column in read_condition(text).find_all(exp.Column)} if text else set()


def on_relation(text: str, content: Content) -> str:
    """Returns the condition as SQL on `content.relation`, which has to have its columns."""

    def numbered(node: exp.Expr) -> exp.Expr:
        return exp.column(f"c{content.position(node.name)}") if isinstance(node, exp.Column) else node

    return f"({as_sql(read_condition(text).transform(numbered))})" if text else "TRUE"
