"""Runs within runs, at any depth: a scheduler's run has tasks, which start applications, which run jobs."""

from typing import Any

from django.db.models import Exists, F, Lookup, OuterRef, Q, QuerySet

from lineage_app.graph.models import Run, SentRunId

_RUNS, _SENT_IDS = Run._meta.db_table, SentRunId._meta.db_table
# A run may name its parent by any id that the parent was sent with. UNION ends a cycle.
_ITSELF_AND_ABOVE = f"""(
    WITH RECURSIVE above(id) AS (
        SELECT CAST({{}} AS bigint)
        UNION
        SELECT COALESCE(
            (SELECT parent.id FROM {_RUNS} parent WHERE parent.key = child.parent_key),
            (SELECT sent.run_id FROM {_SENT_IDS} sent WHERE sent.key = child.parent_key)
        )
        FROM above JOIN {_RUNS} child ON child.id = above.id WHERE child.parent_key <> ''
    )
    SELECT id FROM above
)"""


class _IsOrEncloses(Lookup[Any]):
    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        (outer, first), (inner, second) = compiler.compile(self.lhs), compiler.compile(self.rhs)
        runs = _ITSELF_AND_ABOVE.format(inner)
        # Given IN, PostgreSQL reads the whole table for each run.
        is_among = f"= ANY(ARRAY{runs})" if connection.vendor == "postgresql" else f"IN {runs}"
        return f"{outer} {is_among}", (*first, *second)


def is_or_is_within(rows: QuerySet[Any], run: str = "pk", outer: str = "pk") -> Q:
    """Returns a filter for the `outer` run being, or being nested in, the `run` of one of `rows`. Both name fields."""
    return Q(Exists(rows.filter(_IsOrEncloses(F(run), OuterRef(outer)))))
