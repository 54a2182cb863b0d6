"""Splits a SELECT into blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from lineage_app.common.text import MASK, quoted
from lineage_app.sql import expressions
from lineage_app.sql.blocks import Block, Group, Plan, Scan, Select, Source, Union, parts
from lineage_app.sql.coverage import check_coverage, untraced
from lineage_app.sql.parsing import RESERVED, Declined, Relation, folded, input_index, parse, resolve

MAX_BLOCKS = 500
LOOKUP = f"{RESERVED}_lookup_"
_INNER = f"{RESERVED}_inner"

Ctes = Mapping[str, Block]


def plan_query(sql: str, inputs: Sequence[Relation], parameters: Mapping[str, str]) -> Plan:
    try:
        query = _only_query(parse(sql, "duckdb"))
        check_coverage(query)
        resolved = resolve(_with_values(query, parameters), inputs, "duckdb")
        if resolved.unknown_tables:
            raise Declined(f"The table {resolved.unknown_tables[0]} in the SQL is not exactly one of the run's inputs.")
        scans = [Scan([folded(name) for name in each.columns or ()], index) for index, each in enumerate(inputs)]
        blocks = _in_order(_Planner(scans).query(resolved.query, {}), {})
    except RecursionError as error:
        raise Declined("The SQL is nested too deeply.") from error
    if len(blocks) > MAX_BLOCKS:
        raise Declined(f"The SQL has more than {MAX_BLOCKS} steps.")
    return Plan(list(blocks), resolved.inputs_by_name)


def _only_query(statements: list[exp.Expr]) -> exp.Expr:
    if len(statements) != 1:
        raise Declined("The SQL is not a single statement.")
    if not isinstance(statements[0], exp.Query):
        raise untraced(statements[0].key.upper())
    return statements[0]


def _with_values(query: exp.Expr, parameters: Mapping[str, str]) -> exp.Expr:
    for placeholder in list(query.find_all(exp.Placeholder)):
        if placeholder.name not in parameters:
            raise Declined(f"The SQL takes a parameter {quoted(placeholder.name)}, and the run did not record it.")
        if MASK in parameters[placeholder.name]:
            raise Declined(f"The parameter {quoted(placeholder.name)} looked like a secret, and was masked.")
        placeholder.replace(exp.Literal.string(parameters[placeholder.name]))
    return query


def _in_order(block: Block, seen: dict[Block, None]) -> dict[Block, None]:
    if block not in seen:
        for part in parts(block):
            _in_order(part, seen)
        seen[block] = None
    return seen


@dataclass
class _Planner:
    scans: list[Scan]

    def query(self, node: exp.Expr, ctes: Ctes) -> Block:
        if not isinstance(node, exp.Query):
            raise untraced("a join in parentheses")
        ctes = dict(ctes)
        for cte in node.ctes:
            ctes[cte.alias] = _renamed(self.query(cte.this, ctes), cte.alias_column_names)
        if isinstance(node, exp.Select):
            return self._select(node, ctes)
        if isinstance(node, exp.Union):
            block = _union([self.query(node.left, ctes), self.query(node.right, ctes)])
            block = _distinct(block) if node.args.get("distinct") else block
        else:
            block = self.query(node.this, ctes)
        shown, sort_keys = len(block.columns), _sort_keys(node, block.columns, [])
        if sort_keys.extra:
            raise untraced("LIMIT after a UNION sorted by an expression")
        return _limited(block, node, shown, sort_keys.order)

    def _select(self, select: exp.Select, ctes: Ctes) -> Block:
        if any(output.is_star for output in select.selects):
            raise untraced("SELECT * over columns that share a name")
        names = [output.alias_or_name for output in select.selects]
        outputs = [output.unalias() for output in select.selects]
        shown, sort_keys = len(names), _sort_keys(select, names, outputs)
        if sort_keys.extra and select.args.get("distinct"):
            raise untraced("DISTINCT sorted by something that it does not select")
        names += [f"{RESERVED}_sort_{n}" for n in range(len(sort_keys.extra))]
        outputs += sort_keys.extra

        sources = [self._source(clause, ctes) for clause in _from_clauses(select)]
        lookups = self._point_lookups_at_blocks(select, ctes)
        where, having, qualify = (_clause(select, name) for name in ("where", "having", "qualify"))
        block = Select(names, outputs, sources, where, qualify, lookups)
        if select.args.get("group") or having or any(map(expressions.has_aggregate, block.expressions())):
            block = _grouped(block, expressions.group_keys(select), having)
        distinct = select.args.get("distinct")
        return _limited(_distinct(_checked(block)) if distinct else _checked(block), select, shown, sort_keys.order)

    def _source(self, clause: exp.Expr, ctes: Ctes) -> Source:
        table = clause.this
        block = self._table(table, ctes) if isinstance(table, exp.Table) else self.query(table, ctes)
        join = clause if isinstance(clause, exp.Join) else None
        if join and join.args.get("using"):
            raise untraced("USING on columns that it cannot place")
        return Source(table.alias_or_name, _renamed(block, table.alias_column_names), join)

    def _table(self, table: exp.Table, ctes: Ctes) -> Block:
        index = input_index(table)
        if index is None and table.name not in ctes:
            raise untraced("a CTE that reads itself or a later one")
        return ctes[table.name] if index is None else self.scans[index]

    def _point_lookups_at_blocks(self, select: exp.Select, ctes: Ctes) -> list[Source]:
        """Subqueries in expressions run as written, over whole blocks."""
        clauses = [each for each in select.iter_expressions() if each.arg_key not in ("with_", "from_", "joins")]
        clauses += [join.args["on"] for join in select.args.get("joins") or () if join.args.get("on")]
        lookups = []
        for subquery in [node for clause in clauses for node in expressions.own_nodes(clause)]:
            if not expressions.is_query(subquery):
                continue
            if subquery.find(exp.Limit, exp.Offset, exp.RowNumber, exp.With):
                raise untraced("LIMIT, ROW_NUMBER or WITH in a subquery within an expression")
            for table in subquery.find_all(exp.Table):
                lookups.append(
                    Source(table.alias_or_name, _renamed(self._table(table, ctes), table.alias_column_names))
                )
                table.set("this", exp.to_identifier(f"{LOOKUP}{len(lookups) - 1}"))
        return lookups


def _from_clauses(select: exp.Select) -> list[exp.Expr]:
    joins: list[exp.Join] = select.args.get("joins") or []
    # A comma binds less tightly than JOIN. That changes the rows only where a later join keeps its own unmatched ones.
    commas = [n for n, join in enumerate(joins) if not (join.side or join.kind or join.args.get("on"))]
    if commas and any(join.side in ("RIGHT", "FULL") for join in joins[commas[0] :]):
        raise untraced("a RIGHT or FULL JOIN after a comma")
    return [clause for clause in (select.args.get("from_"), *joins) if clause]


def _clause(select: exp.Select, name: str) -> exp.Expr | None:
    return select.args[name].this if select.args.get(name) else None


def _checked(select: Select) -> Select:
    """Every column has to mean exactly one thing, or a row could be credited to the wrong table."""
    columns = {source.alias: source.block.columns for source in select.sources}
    if len(columns) != len(select.sources):
        raise untraced("two tables under one name")
    for node in (node for expression in select.expressions() for node in expressions.own_nodes(expression)):
        if isinstance(node, exp.TableColumn) or (
            isinstance(node, exp.Column) and columns.get(node.table, []).count(node.name) != 1
        ):
            raise Declined(f"It is not clear which input the name {quoted(node.name)} in the SQL is a column of.")
    return select


def _column(name: str) -> exp.Column:
    return exp.column(name, _INNER, quoted=True)


def _projected(block: Block, names: list[str], *, qualify: exp.Expr | None = None) -> Select:
    outputs: list[exp.Expr] = [_column(name) for name in block.columns[: len(names)]]
    return _checked(Select(names, outputs, [Source(_INNER, block)], qualify=qualify))


def _renamed(block: Block, names: list[str]) -> Block:
    return _projected(block, [*names, *block.columns[len(names) :]]) if names else block


def _union(branches: list[Block]) -> Block:
    if len({len(branch.columns) for branch in branches}) != 1:
        raise Declined("The branches of a UNION have different numbers of columns.")
    flat = [each for branch in branches for each in (branch.branches if isinstance(branch, Union) else [branch])]
    return Union(branches[0].columns, flat)


def _distinct(block: Block) -> Block:
    return Group(block.columns, block, [None] * len(block.columns))


def _grouped(select: Select, keys: list[exp.Expr], having: exp.Expr | None) -> Select:
    """An aggregate query is three blocks: the rows, their groups, and what is computed from each group."""
    members = [key.unnest() if isinstance(key, exp.Paren) else key for key in keys]
    aggregates: list[exp.AggFunc | None] = [None] * len(keys)
    computed = list(members)

    def from_group(node: exp.Expr) -> exp.Expr:
        if node not in computed:
            function = node.this if isinstance(node, exp.Filter) else node
            if expressions.is_query(node):
                return node.copy()  # a copy is not descended into
            if not (isinstance(function, exp.AggFunc) and expressions.is_aggregate(function)):
                return node
            computed.append(node.copy())
            aggregates.append(function.copy())
            members.append(_argument(function, node.expression.this if isinstance(node, exp.Filter) else None))
        elif isinstance(node, exp.Literal):
            return node
        return _column(f"c{computed.index(node)}")

    outputs = [output.transform(from_group) for output in select.outputs]
    having, qualify = (each and each.transform(from_group) for each in (having, select.qualify))
    names = [f"c{n}" for n in range(len(members))]
    rows = _checked(Select(names, members, select.sources, select.where, None, select.lookups))
    groups = Source(_INNER, Group(names, rows, aggregates))
    return Select(select.columns, outputs, [groups], having, qualify, select.lookups)


def _argument(function: exp.Expr, condition: exp.Expr | None) -> exp.Expr:
    argument = function.this
    if isinstance(argument, exp.Distinct) and len(argument.expressions) == 1:
        argument = argument.expressions[0]
    if function.expressions or isinstance(argument, exp.Distinct | exp.Order):
        raise untraced(f"{function.key.upper()} with more than one argument")
    value = exp.Literal.number(1) if argument is None or isinstance(argument, exp.Star) else argument.copy()
    return exp.case().when(condition, value) if condition else value


@dataclass
class _SortKeys:
    order: list[tuple[int, exp.Ordered]]
    extra: list[exp.Expr]


def _sort_keys(query: exp.Query, names: list[str], outputs: list[exp.Expr]) -> _SortKeys:
    """ORDER BY as positions among the outputs, with any more that it needs. Without LIMIT it decides nothing."""
    keys = _SortKeys([], [])
    if not (query.args.get("order") and (query.args.get("limit") or query.args.get("offset"))):
        return keys
    for ordered in query.args["order"].expressions:
        key = ordered.this
        if isinstance(key, exp.Var):
            keys.order += [(position, ordered) for position in range(len(names))]  # ORDER BY ALL
        elif key.is_int:
            keys.order.append((int(key.name) - 1, ordered))
        elif isinstance(key, exp.Column) and not key.table and names.count(key.name) == 1:
            keys.order.append((names.index(key.name), ordered))
        elif key in outputs:
            keys.order.append((outputs.index(key), ordered))
        else:
            keys.order.append((len(names) + len(keys.extra), ordered))
            keys.extra.append(key)
    return keys


def _limited(block: Block, query: exp.Query, shown: int, order: list[tuple[int, exp.Ordered]]) -> Block:
    """LIMIT is a filter on ROW_NUMBER, so that one test for ties serves both."""
    limit, offset = (query.args[name].expression if query.args.get(name) else None for name in ("limit", "offset"))
    if limit is None and offset is None:
        return block
    if not all(bound.is_int for bound in (limit, offset) if bound):
        raise untraced("a LIMIT or OFFSET that is not a plain number")
    keys = [exp.Ordered(**{**ordered.copy().args, "this": _column(block.columns[n])}) for n, ordered in order]
    position = exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=keys) if keys else None)
    skipped = int(offset.name) if offset else 0
    kept = position.between(skipped + 1, skipped + int(limit.name)) if limit else position > skipped
    return _projected(block, block.columns[:shown], qualify=kept)
