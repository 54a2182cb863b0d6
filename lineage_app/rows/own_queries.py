"""Queries that need no sandbox, because both the file and the SQL are Tieout's own. They run in this process."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import Any

from django.conf import settings


def run_own_query(query: str, parameters: Sequence[Any] = ()) -> Iterator[tuple[Any, ...]]:
    with closing(_database().cursor()) as cursor:
        cursor.execute(query, parameters)
        while rows := cursor.fetchmany(2048):
            yield from rows


@cache
def _database() -> Any:
    import duckdb  # here, since it is slow to load and most commands do without

    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "memory_limit": "400MB",
            "temp_directory": str(settings.TIEOUT_HOME / f"sorting-{os.getpid()}"),
        }
    )
