"""Runs DuckDB in the sandbox, answering one JSON request a line. It is run by path, so it imports nothing of ours."""

import errno
import importlib
import json
import os
import resource
import signal
import sys
from decimal import Decimal
from typing import Any

MB = 1024 * 1024
IDLE_SECONDS = 10
REPLAYED = {"SELECT", "CREATE", "INSERT", "UPDATE", "DELETE", "MERGE_INTO", "DROP", "TRANSACTION"}


class Session:
    def __init__(self, limits: dict[str, int]) -> None:
        import duckdb

        self.duckdb = duckdb
        self.limits = limits
        # By default it starts threads for every core, and on a large host their stacks fill the address space.
        self.threads = {"threads": limits["threads"], "async_threads": limits["threads"]}
        self.connection = duckdb.connect(config={"enable_external_access": False, **self.threads})

    def begin(self, folder: str) -> None:
        signal.alarm(0)
        os.chdir(folder)

    def rest(self) -> None:
        """Forgets the session, and ends the process unless it is soon wanted again."""
        self.connection.close()
        os.chdir("/")
        signal.alarm(IDLE_SECONDS)

    def open(self, database: str, files: list[str], folders: list[str], time_zone: str) -> None:
        self.connection.close()
        signal.alarm(self.limits["seconds"] + 5)  # in case the parent dies before it can enforce the deadline
        self.connection = self.duckdb.connect(
            database,
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_community_extensions": False,
                "allow_persistent_secrets": False,
                "python_enable_replacements": False,
                "force_compression": "uncompressed",  # nothing here is kept for long
                **self.threads,
                "memory_limit": f"{self.limits['memory_mb']}MiB",
                "max_temp_directory_size": f"{self.limits['disk_mb']}MiB",
            },
        )
        self.connection.execute("PRAGMA disable_checkpoint_on_shutdown; SET enable_progress_bar = false")
        self.connection.execute("SET TimeZone = ?", [time_zone])
        self.connection.execute("SET allowed_configs = ['TimeZone']")  # for Tieout: a SET is never replayed
        self.connection.execute("SET allowed_paths = ?", [files])
        self.connection.execute("SET allowed_directories = ?", [folders])
        self.connection.execute("SET enable_external_access = false; SET lock_configuration = true")

    def query(self, sql: str, parameters: list[Any]) -> list[Any]:
        if (count := len(self.connection.extract_statements(sql))) != 1:
            raise ValueError(f"Expected one statement, and found {count}.")
        return self.connection.execute(sql, parameters).fetchall()

    def keep_result(
        self, table: str, sql: str, parameters: dict[str, str], written_to: str | None, columns: str | None
    ) -> None:
        statements = self.connection.extract_statements(sql)
        for statement in statements:
            # An allowed path can be written as well as read, so nothing that can name a file may come from outside.
            if statement.type.name not in REPLAYED:
                raise ValueError(f"A {statement.type.name} statement is not replayed.")
        statements = [statement for statement in statements if statement.type.name != "TRANSACTION"]
        if not written_to and not (statements and statements[-1].type.name == "SELECT"):
            raise ValueError("The SQL does not end with a SELECT.")
        keep = f"CREATE TEMP TABLE {table} AS SELECT {columns} FROM " if columns else f"CREATE TABLE {table} AS "
        for statement in statements:
            used = {name: value for name, value in parameters.items() if name in statement.named_parameters}
            is_result = not written_to and statement is statements[-1]
            try:
                query = f"({self._without_semicolon(statement.query)}\n)" if columns else statement.query
                self.connection.execute(keep + query if is_result else statement, used)
            except self.duckdb.CatalogException:
                if statement.type.name != "DROP":  # of the last run's table, which is not here
                    raise
        if written_to:
            self.connection.execute(f"{keep}(FROM {written_to})")

    def _without_semicolon(self, query: str) -> str:
        text = query.encode()  # a token's position is in bytes
        ends = (start for start, _ in self.duckdb.tokenize(query) if text[start : start + 1] == b";")
        return text[: next(ends, None)].decode()


def as_text(value: object) -> str:
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def main() -> None:
    start = json.loads(sys.stdin.readline())
    limits = start["limits"]
    # DuckDB's own limit is soft. This one is hard, with room for thread stacks and the allocator's reserves.
    address_space = (2 * limits["memory_mb"] + 2048) * MB
    resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limits["disk_mb"] * MB,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C must not look like a query that failed
    if "module" in start:  # one piece of work other than queries, which needs no room for DuckDB's reserves
        resource.setrlimit(resource.RLIMIT_DATA, (2 * limits["memory_mb"] * MB,) * 2)
        signal.alarm(limits["seconds"] + 5)
        sys.path[:] = start["packages"]
        importlib.import_module(start["module"]).main(sys.stdin.readline())
        os._exit(0)  # freeing millions of objects one by one takes seconds
    sys.path.append(start["packages"])
    session = Session(limits)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"result": getattr(session, request.pop("call"))(**request)}
        except (MemoryError, session.duckdb.OutOfMemoryException):
            reply = {"out_of_memory": True}
        except (ValueError, session.duckdb.Error) as error:
            is_full = isinstance(error, session.duckdb.IOException) and f": {os.strerror(errno.ENOSPC)}" in str(error)
            reply = {"disk_full": True} if is_full else {"error": str(error)}
        print(json.dumps(reply, default=as_text), flush=True)


if __name__ == "__main__":
    main()
