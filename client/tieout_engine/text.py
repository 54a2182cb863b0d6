"""Makes text from outside fit to store and to repeat in a message."""

import re

MASK = "***"
# A digest follows, where what was masked may have been part of the logic.
TAGGED_MASK = f"{MASK}#"
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

ONE_OF_SEVERAL = "Where several rows were equal and only one counts, one of them is credited."


def storable(text: str) -> str:
    """Spells out U+0000 and lone surrogates, which PostgreSQL refuses. The journal keeps the original bytes."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def shortened(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def quoted(value: object) -> str:
    """Returns someone's own value, short enough to repeat in a message. A long name keeps its end."""
    text = storable(str(value))
    if len(text) > 80 and " " not in text:
        text = f"{text[:24]}…{text[-55:]}"
    return f"“{shortened(text)}”"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
