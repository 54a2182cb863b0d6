"""Describes a query's filters, joins and groupings in words, for a reader who does not write SQL."""

from threading import Lock

from cachetools import LRUCache, cached
from sqlglot import exp

from tieout_engine import memory
from tieout_engine.backends.base import LimitReached
from tieout_engine.digests import digest_of
from tieout_engine.sizes import MB
from tieout_engine.sql.expressions import branches_of, group_keys, is_aggregate, own_nodes
from tieout_engine.sql.parser import Declined, parse, sqlglot_dialect
from tieout_engine.text import shortened

_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "is",
    exp.Is: "is",
    exp.NEQ: "is not",
    exp.GT: "is above",
    exp.GTE: "is at least",
    exp.LT: "is below",
    exp.LTE: "is at most",
    exp.And: "and",
    exp.Or: "or",
}
_UNMATCHED = {
    "": "dropping rows without a match",
    "LEFT": "keeping rows without a match",
    "RIGHT": "keeping its rows without a match",
    "FULL": "keeping rows without a match on either side",
}


@cached(LRUCache(4 * MB, getsizeof=lambda sentences: 1000 + sum(map(len, sentences))), key=digest_of, lock=Lock())
def in_words(sql: str, dialect: str) -> tuple[str, ...]:
    """Returns a sentence for each filter, join and grouping in the SQL."""
    try:
        words = _Describer(sqlglot_dialect(dialect))
        with memory.limited():
            return tuple(sentence for statement in parse(sql, dialect) for sentence in words.statement(statement))
    except LimitReached as limit:
        return (f"The SQL could not be read. {limit}",)
    except (Declined, RecursionError, IndexError):
        return ("The SQL could not be read.",)


class _Describer:
    def __init__(self, dialect: str) -> None:
        self.dialect = dialect

    def statement(self, statement: exp.Expr) -> list[str]:
        sentences = []
        for node in sorted(statement.find_all(exp.Select, exp.SetOperation, bfs=False), key=lambda each: -each.depth):
            # A subquery in a condition is worded with that condition.
            if not node.find_ancestor(exp.Where, exp.Having, exp.Qualify, exp.Predicate):
                cte = node.find_ancestor(exp.CTE)
                sentences += [
                    f"In the step “{cte.alias}”: {s[0].lower()}{s[1:]}" if cte else s for s in self._query(node)
                ]
        return list(dict.fromkeys(sentences))

    def _query(self, query: exp.Expr) -> list[str]:
        if isinstance(query, exp.Union):
            repeats = ", dropping repeats" if query.args.get("distinct") else ""
            return [f"Lists the rows of several queries as one table{repeats}."]
        if not isinstance(query, exp.Select):
            return [f"Compares two sets of rows with {query.key.upper()}."]
        sentences = [self._join(join) for join in query.args.get("joins") or ()]
        sentences += self._kept(query, "where", "rows")
        if keys := group_keys(query):
            sentences.append(f"Makes one row for each {', '.join(map(self._sql, keys))}.")
        sentences += filter(None, map(self._aggregated, query.selects))
        sentences += self._kept(query, "having", "groups") + self._kept(query, "qualify", "rows")
        if query.args.get("distinct"):
            sentences.append("Drops repeated rows.")
        if limit := query.args.get("limit"):
            sentences.append(f"Keeps only some rows: {self._sql(limit)}.")
        return sentences

    def _aggregated(self, output: exp.Expr) -> str:
        """Describes the FILTER or the CASE by which an aggregate takes in only some rows."""
        name, conditions = f"For {output.alias}" if output.alias else "For one column", []
        for call in filter(is_aggregate, own_nodes(output)):
            choice = call.find(exp.Case, exp.If)
            if isinstance(call.parent, exp.Filter):
                conditions.append(self._condition(call.parent.expression.this))
            elif choice and len(branches_of(choice)) == 2 and branches_of(choice)[1].name in ("NULL", "0"):
                test = (choice.find(exp.If) or choice).this
                conditions.append(self._condition(choice.this.eq(test) if choice.this not in (None, test) else test))
            elif choice:
                return f"{name}, chooses each row's value by {shortened(self._sql(choice), 200)}."
        return f"{name}, takes in only rows where {', or '.join(dict.fromkeys(conditions))}." if conditions else ""

    def _kept(self, select: exp.Select, clause: str, what: str) -> list[str]:
        found = select.args.get(clause)
        return [f"Keeps only {what} where {self._condition(found.this)}."] if found else []

    def _join(self, join: exp.Join) -> str:
        table = self._sql(join.this) if isinstance(join.this, exp.Table) else join.this.alias or "a subquery"
        if join.method or join.kind in ("SEMI", "ANTI"):
            return f"Joins with {self._sql(join)}."
        if on := join.args.get("on"):
            return f"Matches rows to {table} where {self._condition(on)}, {_UNMATCHED[join.side]}."
        if using := join.args.get("using"):
            return f"Matches rows to {table} on {', '.join(map(self._sql, using))}, {_UNMATCHED[join.side]}."
        return f"Pairs each row with every row of {table}."

    def _condition(self, node: exp.Expr) -> str:
        if isinstance(node, exp.Paren):
            return f"({self._condition(node.this)})"
        if isinstance(node, exp.Cast) and node.this.is_string and node.to.is_type("date"):
            return str(node.this.name)
        negated = isinstance(node, exp.Not) and isinstance(node.this, exp.In | exp.Is)
        inner = node.this if negated else node
        verb = "is not" if negated or inner.args.get("negate") else "is"
        if isinstance(inner, exp.In) and inner.expressions:
            return f"{self._sql(inner.this)} {verb} one of {', '.join(map(self._sql, inner.expressions))}"
        if isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null):
            return f"{self._sql(inner.this)} {verb} empty"
        if verb == "is" and (comparison := _COMPARISONS.get(type(node))):
            return f"{self._condition(node.this)} {comparison} {self._condition(node.expression)}"
        return self._sql(node)

    def _sql(self, node: exp.Expr) -> str:
        return node.sql(self.dialect, comments=False)
