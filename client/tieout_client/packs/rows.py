"""Counts and adds up each line's source rows. It uses DuckDB, since there can be millions."""

import csv
import io
from decimal import Decimal
from pathlib import Path

import duckdb

from tieout_client.packs import ROW_COLUMNS, ROWS, BadPack, Document, require
from tieout_client.packs.members import Members
from tieout_engine import money
from tieout_engine.backends.values import literal, relation_of
from tieout_engine.formats.csv_snapshots import MAX_LINE_LENGTH

_HEADER = f"{','.join(ROW_COLUMNS)}\r\n".encode()
_LONGEST_ROW = 8 * MAX_LINE_LENGTH
_OPTIONS = (
    r"""delim = ',', quote = '"', escape = '"', new_line = '\r\n', header = true, auto_detect = false, """
    f"columns = {dict.fromkeys(ROW_COLUMNS, 'VARCHAR')}, max_line_size = {_LONGEST_ROW}, buffer_size = {_LONGEST_ROW}"
)
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


class Rows:
    """Holds a pack's source rows, unzipped. Making one raises BadPack if they cannot be read."""

    def __init__(self, members: Members, filing: Document, scratch: Path) -> None:
        self.path, listed = scratch / ROWS, filing["lines"]
        if members.has_shared_members:
            members.extract(ROWS, self.path)
            self._sources = [(n, each["namespace"], each["snapshot"]) for n, each in filing["sources"].items()]
        else:
            self._sources = _gather(members, listed, self.path)
        with self.path.open("rb") as file:
            require(file.read(len(_HEADER)) == _HEADER, f"{ROWS} has other columns than a pack's.")
        # By code: how many rows the line has, and the sum of their contributions.
        self.totals = {each["code"]: (0, money.ZERO) for each in listed if each["rows"]}
        self._labels: dict[str, str] = {}
        for label, places, count, digits in self._subtotals(scratch):
            code = label if label in self.totals else str(label).removeprefix("'")
            is_listed = code in self.totals and self._labels.setdefault(code, label) == label
            require(is_listed, f"{ROWS} has rows of a line for which the pack lists none: {label}.")
            so_far, total = self.totals[code]
            self.totals[code] = so_far + count, money.total([total, Decimal(f"{digits or 0}e-{places or 0}")])

    @property
    def relation(self) -> str:
        """Returns SQL for the rows, each with the namespace and the snapshot of its source."""
        sources = relation_of(dict.fromkeys(("source", "namespace", "snapshot"), "VARCHAR"), self._sources)
        return f"(FROM {self._file} LEFT JOIN {sources} USING (source))"

    @property
    def _file(self) -> str:
        return f"read_csv({literal(self.path)}, {_OPTIONS})"

    def label_of(self, code: str) -> str:
        """Returns a line's code as the file has it. One that looks like a formula has an apostrophe before it."""
        return self._labels.get(code, code)

    def _subtotals(self, scratch: Path) -> list[tuple[str, int | None, int, int | None]]:
        """Returns sums of whole numbers, one for each line and number of decimals, so that nothing is rounded."""
        is_number = r"contribution IS NULL OR regexp_full_match(contribution, '-?\d*\.?\d+')"
        digits = f"if({is_number}, replace(contribution, '.', ''), error('A contribution is not a number.'))"
        places = "strlen(split_part(contribution, '.', 2))"
        query = f"SELECT line, {places}, count(*), sum(CAST({digits} AS HUGEINT)) FROM {self._file} GROUP BY ALL"
        try:
            with duckdb.connect(config={**_OFFLINE, "threads": 2, "temp_directory": str(scratch)}) as database:
                return database.execute(query).fetchall()
        except duckdb.Error as error:
            raise BadPack(f"{ROWS} cannot be read: {str(error).splitlines()[0]}") from error


def _gather(members: Members, listed: list[Document], path: Path) -> list[tuple[str, str, str]]:
    """Writes the rows of a pack of format 1 or 2, which has a file for each line, as one file. Returns its sources."""
    numbers: dict[tuple[str, str], str] = {}
    csv.field_size_limit(2**31 - 1)
    with path.open("w", encoding="utf-8", newline="") as whole:
        (writer := csv.writer(whole)).writerow(ROW_COLUMNS)
        for each in (each for each in listed if each["rows"]):
            with io.TextIOWrapper(members.open(each["rows"]), "utf-8", newline="") as file:
                for row in csv.DictReader(file):
                    source = numbers.setdefault((row["namespace"], row["snapshot"]), str(len(numbers)))
                    writer.writerow([each["code"], source, *(row[name] for name in ROW_COLUMNS[2:])])
    return [(number, *source) for source, number in numbers.items()]
