"""Reads lists of rows by their names. Many lists share one Parquet file, in which any page of one is a look-up.

An answer is the name of a list: `digest:part:start:count`, or else a bare digest for the whole of a file. Two answers
can differ and still name equal rows.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tieout_engine.backends import values
from tieout_engine.backends.values import parquet


class Place(NamedTuple):
    """Says where a list is in its file: the value of its rows' `part` column, and the rows' numbers."""

    part: int
    start: int
    rows: int

    def answer_in(self, digest: str) -> str:
        return ":".join([digest, *map(str, self)])


def file_of(answer: str) -> str:
    """Returns the digest of the derived file that holds an answer's rows."""
    return answer.partition(":")[0]


def place_of(answer: str) -> Place | None:
    """Returns where an answer's rows are, or None if they are the whole file."""
    return Place(*map(int, answer.split(":")[1:])) if ":" in answer else None


def by_files(answers: Mapping[int, Sequence[str]]) -> dict[tuple[str, ...], list[int]]:
    """Groups numbered pairs of answers, or single ones, by the digests of their files."""
    groups = defaultdict(list)
    for number, several in answers.items():
        groups[tuple(map(file_of, several))].append(number)
    return groups


def relation(answer: str, path: Path) -> str:
    """Returns a SQL relation of an answer's rows, given its file. `ordinal` counts them from 0.

    Only a condition on `file_row_number` lets DuckDB skip the rest of the file.
    """
    if (place := place_of(answer)) is None:
        return f"(SELECT *, file_row_number, file_row_number AS ordinal FROM {parquet(path)})"
    rows = _between(path, place.start, place.start + place.rows)
    return f"(SELECT * EXCLUDE (part), file_row_number - {place.start} AS ordinal FROM {rows})"


def relation_of_many(answers: Mapping[int, str], path: Path) -> str:
    """Returns the same for several answers in one file. Each row also has its answer's number, as `list`."""
    places = {number: place for number, answer in answers.items() if (place := place_of(answer))}
    if not places:
        numbers = values.relation_of({"list": "INTEGER"}, [(number,) for number in answers])
        return f"(FROM {relation(path.stem, path)} CROSS JOIN {numbers})"
    assert len(places) == len(answers), "a file has parts, or else is one list"
    columns = {"list": "INTEGER", "part": "INTEGER", "start": "BIGINT"}
    lists = values.relation_of(columns, [(number, each.part, each.start) for number, each in places.items()])
    rows = _between(path, min(p.start for p in places.values()), max(p.start + p.rows for p in places.values()))
    return f"(SELECT * EXCLUDE (part, start), file_row_number - start AS ordinal FROM {rows} JOIN {lists} USING (part))"


def _between(path: Path, start: int, stop: int) -> str:
    return f"(SELECT *, file_row_number FROM {parquet(path)} WHERE file_row_number BETWEEN {start} AND {stop - 1})"
