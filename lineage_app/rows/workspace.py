"""Where a proof's queries run, and what a failed one means."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError

from lineage_app.common.text import shortened, storable
from lineage_app.rows.verdicts import Fault, Unproven
from lineage_app.snapshots import store
from lineage_app.sql.parsing import Changeable, Declined
from tieout_client.replay import values
from tieout_client.replay.sandbox import LimitReached, Limits, QueryFailed, Sandbox

# DuckDB's errors about the SQL or a file. Any other may go on to quote a value, which may be personal data.
_WITHOUT_VALUES = re.compile(r"(Binder|Catalog|Parser|Permission|IO) Error: .*")
_BEFORE_A_VALUE = re.compile(
    r"[A-Za-z ]* Error:( (Could not (convert|parse) string|Could not cast|Overflow in [a-z]+))?"
)


class Workspace(Sandbox):
    """A sandbox with scratch space: a database for the hop in hand, and files that pass from hop to hop."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        super().__init__(folder, limits)
        self.shared = folder / "shared"
        self.shared.mkdir()
        self._numbers = count()

    def open_afresh(self, files: Iterable[Path] = ()) -> None:
        """A session on an empty database, which can read these files and those that pass from hop to hop."""
        self.open(self.new_database(), files=files, folders=[self.shared])

    def new_database(self) -> Path:
        """Discards the one before."""
        for old in self.folder.glob("_tieout_*.duckdb*"):
            if old.is_file():
                old.unlink()
        return self.folder / f"{self.new_name()}.duckdb"

    def new_name(self) -> str:
        return f"_tieout_{next(self._numbers)}"

    def new_file(self, suffix: str = ".parquet") -> Path:
        return self.shared / (self.new_name() + suffix)

    def table(self, query: str) -> str:
        """It lasts as long as the session, in memory while there is room."""
        name = self.new_name()
        self.rows(f"CREATE TEMP TABLE {name} AS {query}")
        return name

    def file(self, query: str, *, compressed: bool = True) -> Path:
        path = self.new_file()
        options = "" if compressed else ", COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0"
        self.rows(f"COPY ({query}) TO {values.literal(path)} (FORMAT parquet{options})")
        return path

    def count(self, query: str) -> int:
        return int(self.row(f"SELECT count(*) FROM ({query})")[0])

    def types(self, relation: str) -> dict[str, str]:
        return dict(self.columns(f"SELECT * FROM {relation}"))


@contextmanager
def workspace() -> Iterator[Workspace]:
    limits = Limits(seconds=settings.TIEOUT_REPLAY_SECONDS, memory_mb=settings.TIEOUT_REPLAY_MEMORY_MB)
    with store.scratch_folder() as folder, Workspace(folder, limits) as space:
        yield space


@contextmanager
def on_failure(reason: str) -> Iterator[None]:
    """A query that fails proves nothing either way."""
    try:
        yield
    except LimitReached as limit:
        raise Unproven(f"{reason} {limit}", fault=Fault.LIMIT) from limit
    except QueryFailed as failure:
        message = str(failure).partition("\n")[0].replace(str(settings.TIEOUT_HOME), "")
        raise Unproven(reason, detail=shortened(storable(_without_values(message)), 400)) from failure
    except Declined as declined:
        raise Unproven(
            str(declined), fault=Fault.NONDETERMINISM if isinstance(declined, Changeable) else None
        ) from declined
    except (Unproven, OSError, DatabaseError):
        raise  # the last two may pass, so the work is tried again
    except Exception as fault:  # trying again would fail again, and leave the line pending for ever
        logging.getLogger(__name__).exception(reason)
        raise Unproven(f"{reason} That is a fault in Tieout, and the server's log has the details.") from fault


def _without_values(message: str) -> str:
    if _WITHOUT_VALUES.match(message):
        return message
    start = _BEFORE_A_VALUE.match(message)
    return f"{start[0] if start else 'DuckDB failed:'} … The rest may quote the data, and is left out."
