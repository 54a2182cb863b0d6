"""The `__among` lookup."""

from typing import Any

import msgspec
from django.core.exceptions import EmptyResultSet
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Lookup
from django.db.models.sql.compiler import SQLCompiler


class Among(Lookup[Any]):
    """`__among` is `__in` for any number of ids or keys. They go as one parameter, at a fraction of the cost.

    Django looks for an expression in each item of a list, so give a very long one as an iterator.
    """

    lookup_name = "among"
    prepare_rhs = False

    def get_prep_lookup(self) -> list[int | str]:
        return list(self.rhs)

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, tuple[Any, ...]]:
        if not self.rhs:
            raise EmptyResultSet
        column, parameters = self.process_lhs(compiler, connection)
        listed = msgspec.json.encode(self.rhs).decode()
        if connection.vendor == "sqlite":
            return f"{column} IN (SELECT value FROM json_each(%s))", (*parameters, listed)
        kind = "bigint" if isinstance(self.rhs[0], int) else "text"
        # Ids and digests are spelled in an array as they are in JSON.
        array = f"{{{listed[1:-1]}}}"
        # ANY is twice as quick for ids. On other columns it can tempt the planner to read the whole table.
        if kind == "bigint" and getattr(self.lhs, "target", self.lhs.output_field).primary_key:
            return f"{column} = ANY(%s::bigint[])", (*parameters, array)
        return f"{column} IN (SELECT unnest(%s::{kind}[]))", (*parameters, array)
