"""Parses JSON from outside, with a limit on depth and with tolerance for what emitters really send."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate
from typing import Any

import msgspec

from tieout_engine.errors import BadInput
from tieout_engine.sizes import MB

MAX_DEPTH = 200
# An item that is too deep is refused alone, unless even finding its end would take long.
_DEEPEST_SKIPPED = 100_000
# A longer array could have too many items to hold at once.
_SPLIT_AT_ONCE = 8 * MB

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
# Each skips in one step to the next mark outside a string.
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|%b)*+([\[\]{}])' % _STRING, re.DOTALL)
_TO_BRACKET_OR_COMMA = re.compile(rb'(?:[^"\[\]{},]++|%b)*+([\[\]{},])' % _STRING, re.DOTALL)
_QUOTED = re.compile(rb'"[^"]*"?')
_OPENING = re.compile(rb"\s*(.?)", re.DOTALL)
_TOO_DEEP = f"JSON can be nested {MAX_DEPTH} levels deep at most."
# Brackets become the signed bytes 1 and -1, quotes stay, and all else goes.
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff"), bytes(set(range(256)) - set(b'[{]}"'))
_items = msgspec.json.Decoder(list[msgspec.Raw])
_canonical = msgspec.json.Encoder(order="sorted")


def as_utf8(content: bytes) -> bytes:
    """Returns JSON in UTF-8, without a byte-order mark. PowerShell saves UTF-16."""
    encoding = json.detect_encoding(content[:4])
    if encoding.startswith("utf-8"):
        return content.removeprefix(codecs.BOM_UTF8)
    try:
        return content.decode(encoding).encode()
    except UnicodeError as error:
        raise BadInput("The body is not JSON: it is not text in UTF-8.") from error


def read_object(content: bytes, *, exact: bool = False) -> dict[str, Any]:
    """Parses a JSON object, or raises BadInput. With `exact`, a number with a fraction becomes a Decimal."""
    content = as_utf8(content)
    if _is_too_deep(content):
        raise BadInput(_TOO_DEEP)
    document = _read_leniently(content, exact=True) if exact else _read_quickly(content)
    if not isinstance(document, dict):
        hint = " Send an array of events to /lineage/batch." if isinstance(document, list) and not exact else ""
        raise BadInput(f"Expected a JSON object.{hint}")
    return document


def read_accepted(content: bytes) -> dict[str, Any]:
    """Parses JSON that `read_object` has accepted before, without checking it again."""
    document: dict[str, Any] = _read_quickly(as_utf8(content))
    return document


def array_items(content: bytes) -> Iterator[bytes]:
    """Returns the bytes of each item of a JSON array, unparsed, so that one bad item does not spoil the rest."""
    content = as_utf8(content)
    if len(content) <= _SPLIT_AT_ONCE:
        with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
            return map(bytes, _items.decode(content))
    return _items_one_by_one(content)


def _items_one_by_one(content: bytes) -> Iterator[bytes]:
    opening = _OPENING.match(content)
    if not opening or opening[1] != b"[":
        raise BadInput("Expected a JSON array.")
    first = start = position = opening.end()
    while mark := _TO_BRACKET_OR_COMMA.match(content, position):
        position = mark.end()
        if mark[1] in b"[{":
            position = _end_of_container(content, position)
            continue
        item = content[start : position - 1].strip()
        if mark[1] == b"}" or not (item or (start == first and mark[1] == b"]")):
            break
        if item:
            yield item
        if mark[1] == b"]":
            if content[position:].strip():
                break
            return
        start = position
    raise BadInput(f"The body is not JSON: the array is malformed or cut short after byte {position:,}.")


def canonical(document: Any) -> bytes:
    """Returns the same bytes for the same document, whatever its layout and the order of its keys."""
    try:
        return _canonical.encode(document)
    except UnicodeEncodeError:
        return json.dumps(document, sort_keys=True).encode()


def _is_too_deep(content: bytes) -> bool:
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = content.translate(*_AS_STEPS).replace(b'""', b"")
    steps = _QUOTED.sub(b"", marks) if b'"' in marks else marks
    return len(steps) > MAX_DEPTH and max(accumulate(memoryview(steps).cast("b"))) > MAX_DEPTH


def _end_of_container(content: bytes, position: int) -> int:
    depth = 1
    while mark := _TO_BRACKET.match(content, position):
        position = mark.end()
        depth += 1 if mark[1] in b"[{" else -1
        if depth > _DEEPEST_SKIPPED:
            raise BadInput(_TOO_DEEP)
        if depth <= 0:
            return position
    return len(content)


def _read_quickly(content: bytes) -> Any:
    try:
        return msgspec.json.decode(content)
    except (msgspec.MsgspecError, UnicodeError):
        # Java cuts stack traces in the middle of a surrogate pair, and Python writes NaN.
        return _read_leniently(content, exact=False)


def _read_leniently(content: bytes, *, exact: bool) -> Any:
    try:
        return json.loads(content, parse_float=Decimal if exact else float)
    except json.JSONDecodeError as error:
        raise BadInput(f"The body is not JSON: {error.msg} at line {error.lineno}, column {error.colno}.") from error
    except UnicodeError as error:
        raise BadInput("The body is not JSON: it is not text in UTF-8.") from error
    except (ValueError, ArithmeticError) as error:
        raise BadInput("The body has a number with too many digits.") from error
