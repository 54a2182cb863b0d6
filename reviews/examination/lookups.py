"""Finds the join by which a table that gives a line no amount, such as a list of products, describes rows that do."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from tieout_engine.sql.parser import Declined, dialect_of, folded, parse
from tieout_engine.traces import Trace
from tieout_engine.verdicts import CellProof


class Lookup(NamedTuple):
    """Says that a row of `holder` reaches the line only with rows of `table` that equal it in these columns."""

    holder: str
    table: str
    # Each is a column of the holder and one of the table.
    pairs: frozenset[tuple[str, str]]
    # A row that matches none is kept.
    is_outer: bool
    # Where the column is in a table beyond this one, the join that leads on to it.
    then: "Lookup | None" = None

    @property
    def steps(self) -> list["Lookup"]:
        return [self, *(self.then.steps if self.then else ())]


def has_rows(cell: CellProof, key: str) -> bool:
    return cell.hops[key].carries_amount if key in cell.hops else key in cell.sources and cell.sources[key].rows > 0


def lookups_of(trace: Trace, cell: CellProof, key: str) -> list[Lookup]:
    """Returns a table's joins to tables with rows in the line, unless some of those rows go around the join."""
    carrying = {each: table.hop for each, table in trace.tables.items() if table.hop and has_rows(cell, each)}
    reads = {each: {read.table for read in hop.reads} for each, hop in carrying.items()}
    joins = {each: _chains(_table_nodes(trace, each), key, cell) for each in carrying if key in reads[each]}
    found = {
        lookup.holder: lookup
        for some in joins.values()
        for lookup in reversed(some)  # so that the shortest is kept
        if has_rows(cell, lookup.holder)
        and all(lookup in joins.get(each, ()) for each in carrying if lookup.holder in reads[each])
    }
    return list(found.values())


def _chains(nodes: dict[str, exp.Table], key: str, cell: CellProof) -> list[Lookup]:
    """Returns a hop's ways to a table, shortest first: by one join, or through other tables that give no amount."""
    found, seen = list(_joins(nodes, key)), {key}
    for last in found:  # which grows
        if last.holder not in seen and not has_rows(cell, last.holder):
            seen.add(last.holder)
            found += [each._replace(then=last) for each in _joins(nodes, last.holder) if each.holder not in seen]
    return found


def _joins(nodes: dict[str, exp.Table], key: str) -> Iterator[Lookup]:
    """Yields a hop's joins on equal columns between the table and another, where its SQL names each just once."""
    if key not in nodes or not (select := nodes[key].parent_select):
        return
    joins: list[exp.Join] = select.args.get("joins") or []
    if any(join.side not in ("", "LEFT") or join.kind not in ("", "INNER", "OUTER") or join.method for join in joins):
        return
    own = nodes[key]
    for holder, other in nodes.items():
        for join in joins if holder != key and other.parent_select is select else ():
            if join.this is not own and join.this is not other:
                continue
            pairs, is_all = _equal_columns(join, other, own)
            is_outer = join.side == "LEFT" and join.this is own
            # With another condition, an outer join can fail to match a row whose columns are equal.
            if pairs and (is_all or not is_outer):
                yield Lookup(holder, key, frozenset(pairs), is_outer)


def _table_nodes(trace: Trace, output: str) -> dict[str, exp.Table]:
    """Returns the inputs that the hop's SQL names once, or none if any of its names is in doubt."""
    table = trace.tables[output]
    assert table.hop
    inputs = {read.table: trace.tables[read.table] for read in table.hop.reads}
    try:
        [statement] = parse(table.hop.sql, dialect_of(table.hop.dialect, inputs.values(), [table]))
    except (Declined, ValueError):
        return {}
    query = statement.expression if isinstance(statement, exp.Create | exp.Insert) else statement
    defined = {folded(each.alias) for each in statement.find_all(exp.CTE)}
    named: dict[str, list[exp.Table]] = {}
    for node in query.find_all(exp.Table) if query else ():
        if not node.db and folded(node.name) in defined:
            continue
        name = "." + folded(".".join(part.name for part in node.parts))
        keys = [
            key
            for key, each in inputs.items()
            if any(f".{folded(n)}".endswith(name) for n in (each.name, *each.other_names))
        ]
        if len(keys) != 1 or node.alias_column_names or node.args.get("pivots"):
            return {}
        named.setdefault(keys[0], []).append(node)
    # One that has the name of a common table expression may be read once more.
    return {key: node for key, (node, *more) in named.items() if not more and folded(node.name) not in defined}


def _equal_columns(join: exp.Join, holder: exp.Table, table: exp.Table) -> tuple[list[tuple[str, str]], bool]:
    """Returns the columns of the two tables that a join makes equal, and whether that is all that it asks."""
    if using := join.args.get("using"):
        is_with_first = isinstance(holder.parent, exp.From) or isinstance(table.parent, exp.From)
        return [(folded(each.name), folded(each.name)) for each in using if is_with_first], True
    if (on := join.args.get("on")) is None:
        return [], False
    conditions = list(on.unnest().flatten()) if isinstance(on.unnest(), exp.And) else [on.unnest()]
    ends, pairs = [folded(holder.alias_or_name), folded(table.alias_or_name)], []
    for condition in conditions:
        sides = [condition.left, condition.right] if isinstance(condition, exp.EQ) else []
        columns = {folded(each.table): folded(each.name) for each in sides if isinstance(each, exp.Column)}
        if len(columns) == 2 and columns.keys() == set(ends):
            pairs.append((columns[ends[0]], columns[ends[1]]))
    return pairs, len(pairs) == len(conditions)
