"""A replay's plan is the server's. These hold it to the names in the run's events and in the snapshots."""

import re
import string
from collections.abc import Collection, Sequence

from tieout_engine.backends.recorded import Name, Tables

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def folded(name: str) -> str:
    """As DuckDB compares names."""
    return name.translate(_ASCII_LOWER)


def follows_names(tables: Tables, inputs: Sequence[Collection[str]], output: Collection[str]) -> bool:
    """Whether each table in the SQL is the dataset of its name. An alias or a bare snapshot is not."""
    read = {tuple(name) for name, _ in tables.read}
    return (
        all(index in _named(name, inputs) for name, index in tables.read)
        # One that is changed and not read starts empty.
        and not any(_named(name, inputs) for name in tables.changed if tuple(name) not in read)
        and (tables.target is None or bool(_named(tables.target, [output])))
    )


def lined_up(result: Sequence[str], recorded: Sequence[str]) -> list[int]:
    """For each recorded column, the result's: by name where they have the same names, and else by position."""
    ours, theirs = list(map(folded, result)), list(map(folded, recorded))
    return list(map(ours.index, theirs)) if sorted(ours) == sorted(theirs) else list(range(len(ours)))


def _named(written: Name, datasets: Sequence[Collection[str]]) -> list[int]:
    """Those with that name, or else those whose name ends with it."""
    name = re.escape(".".join(written))
    for pattern in (name, f".*[./:]{name}"):
        matches = re.compile(pattern, re.IGNORECASE | re.DOTALL).fullmatch
        if found := [index for index, names in enumerate(datasets) if any(map(matches, names))]:
            return found
    return []
