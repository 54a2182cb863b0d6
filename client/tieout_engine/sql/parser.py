"""Reads recorded SQL, and works out which input and column each name in it means."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema
from sqlglot.tokenizer_core import Token, TokenType

from tieout_engine.sql.expressions import SHOWN
from tieout_engine.sql.shadowed_names import hide_shadowed, place_shadowed
from tieout_engine.text import quoted, shortened

MAX_SQL_LENGTH = 1_000_000
# These decline at once, and the same on every machine, most of what `memory` would have to stop.
MAX_TOKENS = 400_000
# Aliases that refer to each other double a query at each step, as they are expanded.
MAX_NODES = 500_000
# The parser writes these out with each argument up to three times, so nesting them multiplies the SQL.
_EXPANDED = {"DIV0", "DIV0NULL", "NULLIFZERO", "ZEROIFNULL"}
RESERVED = "_tieout"
_INPUT = f"{RESERVED}_input_"
_OTHER_NAMES = {"": "duckdb", "postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql", "sparksql": "spark"}
_OTHER_NAMES |= {"awsathena": "athena"}
_SHORT_CHAIN, _CHAIN_KIND = 16, ("distinct", "by_name")
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class Declined(Exception):
    """The SQL is beyond what Tieout can be sure of. The message is a sentence that says why."""


class Nondeterministic(Declined):
    """The SQL can give another answer each time that it runs."""


class InvalidSql(Declined):
    """The SQL seems to be wrong in itself, or to name what it was not given."""


@dataclass(frozen=True)
class Relation:
    """Describes a dataset as SQL sees it. Its columns are None where nobody has said what they are."""

    name: str
    columns: Sequence[str] | None = None
    # DuckDB's, where the relation is a snapshot.
    types: Sequence[str] | None = None
    # Spark names a table by its path, and its SQL does not.
    other_names: Sequence[str] = ()


class HasNamespace(Protocol):
    @property
    def namespace(self) -> str: ...


def folded(name: str) -> str:
    """Returns a name with its ASCII letters in lower case. DuckDB ignores their case, and that of no others."""
    return name.translate(_ASCII_LOWER)


def dialect_named(stated: str) -> str:
    """Returns sqlglot's name for a dialect. SQL that states none is read as DuckDB's."""
    name = stated.strip().lower()
    return _OTHER_NAMES.get(name, name)


def dialect_of(stated: str, inputs: Iterable[HasNamespace], outputs: Iterable[HasNamespace]) -> str:
    """Returns the stated dialect, or else that of the one kind of database that the SQL reads from."""
    reads, writes = ({_dialect_in(each.namespace) for each in side} for side in (inputs, outputs))
    implied = reads or writes
    return stated if stated.strip() or len(implied) != 1 or "duckdb" in writes else implied.pop()


def _dialect_in(namespace: str) -> str:
    scheme = namespace.lower().removeprefix("jdbc:").partition(":")[0]
    is_address = ":" in namespace or scheme == "bigquery"  # a namespace such as "spark" or "drill" is only a name
    return sqlglot_dialect(scheme) if is_address and scheme else ""


def sqlglot_dialect(stated: str) -> str:
    name = dialect_named(stated)
    return name if name in {known.value for known in sqlglot.Dialects} else ""


def parse(sql: str, dialect: str) -> list[exp.Expr]:
    """Returns the statements of the SQL. Raises Declined if it is too long, or cannot be parsed."""
    if len(sql) > MAX_SQL_LENGTH:
        raise Declined(f"The SQL is longer than {MAX_SQL_LENGTH:,} characters.")
    try:
        reader = sqlglot.Dialect.get_or_raise(sqlglot_dialect(dialect))
        if _is_too_long(tokens := reader.tokenize(sql)):
            raise Declined(f"The SQL has more than {MAX_TOKENS:,} words and signs.")
        statements = reader.parser().parse(tokens, sql)
    except ParseError as error:
        where = f" near line {error.errors[0]['line']}, column {error.errors[0]['col']}" if error.errors else ""
        raise InvalidSql(f"The SQL could not be parsed{where}.") from error
    except (SqlglotError, RecursionError) as error:
        raise InvalidSql("The SQL could not be parsed.") from error
    return [_balanced(each) for each in statements if each and not isinstance(each, exp.Semicolon)]


def _is_too_long(tokens: Sequence[Token]) -> bool:
    """Returns whether there are too many tokens, counting each as often as the parser may repeat it."""
    total, repeats = 0, [1]
    for index, token in enumerate(tokens):
        if token.token_type is TokenType.L_PAREN:
            repeats.append(repeats[-1] * (3 if tokens[index - 1].text.upper() in _EXPANDED else 1))
        elif token.token_type is TokenType.R_PAREN and repeats[1:]:
            repeats.pop()
        if (total := total + repeats[-1]) > MAX_TOKENS:
            return True
    return False


def _balanced(statement: exp.Expr) -> exp.Expr:
    """Regroups each long chain of UNION, AND or OR in halves. It reads the same, and is no longer deep."""
    for top in [node for node in statement.find_all(exp.Union, exp.And, exp.Or) if not _continues(node)]:
        operands, link = [top.expression], top.this
        while _continues(link):
            operands.append(link.expression)
            link = link.this
        if len(operands) > _SHORT_CHAIN:
            alike = {name: top.args[name] for name in _CHAIN_KIND if name in top.args}
            operands = [link, *reversed(operands)]
            while len(operands) > 2:
                pairs = zip(operands[::2], operands[1::2], strict=False)
                odd = operands[len(operands) // 2 * 2 :]
                operands = [*(type(top)(this=left, expression=right, **alike) for left, right in pairs), *odd]
            top.set("this", operands[0])
            top.set("expression", operands[1])
    return statement


def _continues(node: exp.Expr) -> bool:
    """Returns whether the node is the left side of another just like it, and has no clause of its own."""
    parent = node.parent
    return (
        type(parent) is type(node)
        and node.arg_key == "this"
        and all(parent and parent.args.get(name) == node.args.get(name) for name in _CHAIN_KIND)
        and not any(part for name, part in node.args.items() if name not in ("this", "expression", *_CHAIN_KIND))
    )


def name_parts(table: exp.Table) -> tuple[str, ...]:
    return tuple(part.name for part in table.parts)


def table_key(table: exp.Table) -> tuple[str, ...]:
    return tuple(map(folded, name_parts(table)))


def find_relation(written: Sequence[str], relations: Sequence[Relation]) -> int | None:
    """Returns the index of the one relation whose name is, or else ends with, the name written."""
    name = ".".join(written)
    ending = re.compile(rf"[./:]{re.escape(name)}\Z", re.IGNORECASE)
    for matches in (
        [index for index, relation in enumerate(relations) if relation.name == name],
        [index for index, relation in enumerate(relations) if relation.name.lower() == name.lower()],
        [index for index, relation in enumerate(relations) if ending.search(relation.name)],
        [index for index, each in enumerate(relations) if any(ending.search(f".{name}") for name in each.other_names)],
    ):
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None


@dataclass
class Resolved:
    """Holds a query with names folded, stars expanded and columns qualified. `input_index` identifies its tables."""

    query: exp.Expr
    inputs_by_name: dict[tuple[str, ...], int]
    unknown_tables: list[str]


def resolve(query: exp.Expr, inputs: Sequence[Relation], dialect: str) -> Resolved:
    """Returns a copy of a query in which each table is an input, and each column names its table."""
    resolved = Resolved(query.copy(), {}, [])
    written_names = {id(table): name_parts(table) for table in resolved.query.find_all(exp.Table)}
    for identifier in resolved.query.find_all(exp.Identifier):
        if folded(identifier.name).startswith(RESERVED):
            raise Declined(f"Names that start with {RESERVED} are reserved.")
        identifier.set("this", folded(identifier.name))
        identifier.set("quoted", True)
    try:
        _point_at_inputs(resolved, inputs, written_names)
        schema, has_shadowed = _schema(inputs), hide_shadowed(resolved.query)
        resolved.query = qualify(
            resolved.query,
            schema=schema,
            dialect=f"{sqlglot_dialect(dialect) or 'duckdb'}, normalization_strategy=case_sensitive",
            validate_qualify_columns=False,
            quote_identifiers=False,
            max_nodes=MAX_NODES,
        )
        if has_shadowed:
            place_shadowed(resolved.query, schema)
    except SqlglotError as error:
        raise InvalidSql(f"The names in the SQL do not fit its inputs: {shortened(str(error), 200)}") from error
    return resolved


def input_index(table: exp.Table) -> int | None:
    """Returns which input a table of a resolved query is, or None for a CTE or an unknown table."""
    return int(table.name.removeprefix(_INPUT)) if table.name.startswith(_INPUT) else None


def _point_at_inputs(resolved: Resolved, inputs: Sequence[Relation], names: Mapping[int, tuple[str, ...]]) -> None:
    for scope in traverse_scope(resolved.query):
        for table in scope.tables:
            is_cte = not table.db and table.name in scope.cte_sources
            if is_cte or not isinstance(table.this, exp.Identifier) or input_index(table) is not None:
                continue
            written = names[id(table)]
            index = find_relation(written, inputs)
            if index is None:
                resolved.unknown_tables.append(quoted(".".join(written)))
                continue
            resolved.inputs_by_name[tuple(map(folded, written))] = index
            table.meta[SHOWN] = f"{'.'.join(written)} {table.alias}".strip()
            if not table.alias:
                table.set("alias", exp.TableAlias(this=table.this))
            table.set("this", exp.to_identifier(f"{_INPUT}{index}", quoted=True))
            table.set("db", None)
            table.set("catalog", None)
    for column in resolved.query.find_all(exp.Column):
        if column.db and any(name[-2:] == (column.db, column.table) for name in resolved.inputs_by_name):
            column.set("db", None)
            column.set("catalog", None)


def _schema(inputs: Sequence[Relation]) -> MappingSchema:
    tables: dict[str, object] = {
        f"{_INPUT}{index}": {folded(column): "UNKNOWN" for column in relation.columns}
        for index, relation in enumerate(inputs)
        if relation.columns
    }
    return MappingSchema(tables, normalize=False)
