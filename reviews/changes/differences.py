"""Two texts side by side, with the words that differ marked."""

import re
import textwrap
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

# Matching is quadratic at worst. Past this, lines are paired off in order.
MAX_MATCHED = 3000
_WORD = re.compile(r"\w+|\s+|.")


class Side(NamedTuple):
    number: int | None
    markup: SafeString


class Row(NamedTuple):
    old: Side
    new: Side
    differs: bool


def side_by_side(old: str, new: str) -> list[Row]:
    olds, news = (textwrap.dedent(text).strip("\r\n").rstrip().splitlines() for text in (old, new))
    rows = []
    # Indentation alone is no difference.
    for _, i1, i2, j1, j2 in _blocks([line.strip() for line in olds], [line.strip() for line in news]):
        for i, j in zip_longest(range(i1, i2), range(j1, j2)):
            before, after = "" if i is None else olds[i], "" if j is None else news[j]
            left, right = marked(before, after)
            numbers = [None if index is None else index + 1 for index in (i, j)]
            rows.append(Row(Side(numbers[0], left), Side(numbers[1], right), before.strip() != after.strip()))
    return rows


def _blocks(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    if max(len(old), len(new)) > MAX_MATCHED:
        return [("equal" if old == new else "replace", 0, len(old), 0, len(new))]
    return list(SequenceMatcher(None, old, new, autojunk=False).get_opcodes())


def marked(before: str, after: str) -> tuple[SafeString, SafeString]:
    """Returns two lines as HTML, with the words that differ marked."""
    olds, news = _WORD.findall(before), _WORD.findall(after)
    left, right = [], []
    for kind, i1, i2, j1, j2 in _blocks(olds, news):
        gone, added = "".join(olds[i1:i2]), "".join(news[j1:j2])
        left.append(format_html("<del>{}</del>", gone) if kind != "equal" and gone.strip() else escape(gone))
        right.append(format_html("<ins>{}</ins>", added) if kind != "equal" and added.strip() else escape(added))
    return mark_safe("".join(left)), mark_safe("".join(right))
