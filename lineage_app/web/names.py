"""Shortens names for places that have little room."""

import re
from collections import Counter
from collections.abc import Iterable

_PART_STARTS = re.compile(r"(?<=[./])(?=[^./])")


def distinct_ends(names: Iterable[str]) -> dict[str, str]:
    """Returns the shortest end of each name, in whole parts, that no other name has.

    Of bank.raw.loans, bank.mart.loans and bank.raw.fees, they are raw.loans, mart.loans and fees.
    """
    ends = {name: _ends(name) for name in names}
    uses = Counter(end for some in ends.values() for end in some)
    return {name: next((end for end in some if uses[end] == 1), name) for name, some in ends.items()}


def _ends(name: str) -> list[str]:
    """Returns its last part, its last two, and so on. A file's extension is not a part of its own."""
    parts = _PART_STARTS.split(name)
    ends = ["".join(parts[start:]) for start in reversed(range(max(len(parts) - 8, 0), len(parts)))]
    return ends[1:] if len(ends) > 1 and ends[0].lower() in ("csv", "parquet", "xlsx", "json", "sql", "py") else ends
