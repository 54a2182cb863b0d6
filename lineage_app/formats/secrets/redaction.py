"""Masks the secrets of known names wherever finished text quotes them, as in a page or an export."""

import html
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import quote, quote_plus

from tieout_engine.text import MASK, TAGGED_MASK, quoted

# A secret is matched with the characters before it, so that the password `1234` leaves an amount alone.
_LEAD = 4
_MASK = re.compile(rf"({re.escape(TAGGED_MASK)}[0-9a-f]{{16}}|{re.escape(MASK)})")
_INSIDE_A_WORD = re.compile(r"[^\W_]{2}")
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    html.escape,
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: text.replace('"', '""'),
    quote,
    quote_plus,
)


class Redaction:
    """Masks the secrets of some names in any text that it is called with. It is given each name's masked form."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = {name: masked.casefold() for name, masked in names.items()}
        parts = [each for name, masked in names.items() for each in _parts(name, masked)]
        # Reversed, so that where two spellings of a secret agree, its mask has the plainer one.
        self._masks = {spelled(part): spelled(mask) for spelled in reversed(_SPELLINGS) for part, mask in parts}
        self._sorted = sorted(self._masks)
        self._lengths = sorted(set(map(len, self._masks)), reverse=True)
        self._leads = re.compile(f"(?={'|'.join({re.escape(part[:_LEAD]) for part in self._masks})})")

    def __bool__(self) -> bool:
        return bool(self._masks)

    def __call__(self, text: str) -> str:
        pieces, done = [], 0
        for lead in self._leads.finditer(text) if self else ():
            if lead.start() >= done and (found := self._secret_at(text, lead.start())):
                pieces += [text[done : lead.start()], self._masks[found[0]]]
                done = found[1]
        return "".join([*pieces, text[done:]])

    def names_hidden_from(self, text: str) -> list[str]:
        """Returns the names that a search for this text must leave out, since it could only match their secrets."""
        return [name for name, masked in self._names.items() if text.casefold() not in masked]

    def _secret_at(self, text: str, start: int) -> tuple[str, int] | None:
        """Returns the secret that starts here, whole or cut short by an ellipsis, and where it ends."""
        for length in self._lengths:
            part = text[start : (end := start + length)]
            if part in self._masks and not _INSIDE_A_WORD.match(text, end - 1):
                return part, end
        if (cut := text.find("…", start + _LEAD + 1, start + self._lengths[0])) > 0:
            position = bisect_left(self._sorted, shown := text[start:cut])
            if position < len(self._sorted) and self._sorted[position].startswith(shown):
                return self._sorted[position], cut
        return None


def _parts(name: str, masked: str) -> Iterator[tuple[str, str]]:
    """Yields each secret with its lead, and what replaces that."""
    pieces = _MASK.split(masked)
    found = re.fullmatch("(.+?)".join(map(re.escape, pieces[::2])), name, re.DOTALL)
    for number, mask in enumerate(pieces[1::2], 1) if found else ():
        if found and found[number] != mask:
            lead = name[: found.start(number)][-_LEAD:]
            yield lead + found[number], lead + mask
    if name not in quoted(name):  # a message keeps the two ends of a long name, and may drop the lead
        yield quoted(name), quoted(masked)
