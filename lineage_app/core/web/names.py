"""Shortens names for places that have little room."""

import re
from collections import Counter
from collections.abc import Iterable

from lineage_app.core.web.secrets import masker

_PART_STARTS = re.compile(r"(?<=[./])(?=[^./])")


def unique_suffixes(names: Iterable[str]) -> dict[str, str]:
    """Returns the shortest end of each name, in whole parts, that no other name has.

    Of bank.raw.loans, bank.mart.loans and bank.raw.fees, they are raw.loans, mart.loans and fees.
    """
    # Masked first, since a secret cannot be recognized in a part of a name.
    shown = {name: masker().text(name) for name in names}
    ends = {name: _ends(each) for name, each in shown.items()}
    uses = Counter(end for some in ends.values() for end in some)
    return {name: next((end for end in some if uses[end] == 1), shown[name]) for name, some in ends.items()}


def shorten_names(names: Iterable[str], length: int) -> dict[str, str]:
    """Returns each name in at most `length` characters, keeping as much as it can of what tells it from the others."""
    labels = {name: masker().text(name) if len(name) <= length else end for name, end in unique_suffixes(names).items()}
    whole = {label for label in labels.values() if len(label) <= length}
    for attempt in range(len(_cuts("", length))):
        short = {name: _cuts(label, length)[attempt] for name, label in labels.items() if len(label) > length}
        uses = Counter([*short.values(), *whole])
        fitting = {name: each for name, each in short.items() if uses[each] == 1 and 1 < len(each) <= length}
        labels |= fitting
        whole.update(fitting.values())
    return {name: label if len(label) <= length else "…" + label[1 - length :] for name, label in labels.items()}


def _cuts(name: str, length: int) -> list[str]:
    """Returns short forms, the best first: without a prefix such as stg_books__, its end, both ends, its start."""
    half = length // 2
    return [
        "…" + name.partition("__")[2],
        "…" + name[1 - length :],
        name[:half] + "…" + name[half + 1 - length :],
        name[: length - 1] + "…",
    ]


def _ends(name: str) -> list[str]:
    """Returns its last part, its last two, and so on. A file's extension is not a part of its own."""
    parts = _PART_STARTS.split(name)
    ends = ["".join(parts[start:]) for start in reversed(range(max(len(parts) - 8, 0), len(parts)))]
    return ends[1:] if len(ends) > 1 and ends[0].lower() in ("csv", "parquet", "xlsx", "json", "sql", "py") else ends
