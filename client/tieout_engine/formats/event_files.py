"""Finds the events in a file of any size: JSON, JSON Lines, or a log, in any of the encodings that people save."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import decode, detected_code_page
from tieout_engine.sizes import MB

MAX_EVENT_CHARACTERS = 32 * MB
PIECE = MB
_TOO_LONG = "An event can be 32 MB at most."
_STRICT = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?\Z", re.IGNORECASE)
_LIKE_AN_EVENT = re.compile(r'\\?"(eventTime|transform_version)\\?"\s*:')
# An array, an object over several lines, or Marquez's page of events.
_IS_ONE_DOCUMENT = re.compile(r'\s*(\[\s*[{\]]|\{[ \t]*\n\s*"|\{\s*"events"\s*:\s*\[|\{[^\n]*[,{\[][ \t]*\n[ \t]+\S)')
_WRAPPER = re.compile(r'\s*\{\s*"events"\s*:\s*(?=\[)')
_TO_BRACE = re.compile(r'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+")*+([{}])')
_BETWEEN = re.compile(r"[\s,\[\]]*")


class Found(NamedTuple):
    """Holds the bytes of one event and its line in the file, or else why that line has no event."""

    line: int
    content: bytes = b""
    problem: str = ""
    # The code page that it was read in, if that was detected.
    code_page: str = ""


def events_in(file: IO[bytes], name: str, encoding: str = "") -> Iterator[Found]:
    """Yields each event in a file. Unless the file is named as JSON, a line without an event is skipped as log text.

    The `encoding` is that of the events that are not in UTF-8.
    """
    line = 0
    try:
        text = _as_text(file)
        start = text.read(PIECE // 16)
        is_document = _IS_ONE_DOCUMENT.match(start)
        for found in _in_document(start, text) if is_document else _in_lines(start, text, bool(_STRICT.search(name))):
            line = found.line
            yield _in_utf8(found, encoding)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        yield Found(line + 1, problem="The gzip file is damaged or cut short here.")
    except UnicodeError:
        yield Found(line + 1, problem="The file is not whole UTF-16 from here on.")


def _as_text(file: IO[bytes]) -> IO[str]:
    buffered: io.BufferedReader[Any] = io.BufferedReader(file)
    if buffered.peek(2)[:2] == b"\x1f\x8b":
        buffered = io.BufferedReader(gzip.GzipFile(fileobj=buffered))
    return io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)[:4]), errors="surrogateescape")


def _encoded(line: int, text: str) -> Found:
    return Found(line, text.encode(errors="surrogateescape"))


def _in_utf8(found: Found, encoding: str) -> Found:
    """Returns the event in UTF-8. Each one is decoded by itself, since a log can have several writers."""
    with suppress(UnicodeDecodeError):
        found.content.decode()
        return found
    try:
        content = decode(found.content, encoding).encode()
        return Found(found.line, content, code_page=detected_code_page(found.content, encoding))
    except BadInput:
        problem = "Part of it is not text in UTF-8. Give its encoding, or save the file again as UTF-8."
        return Found(found.line, problem=problem)


def _in_lines(start: str, rest: IO[str], is_strict: bool) -> Iterator[Found]:
    for number, line in enumerate(_lines(start, rest), start=1):
        if line is None:
            yield Found(number, problem=_TOO_LONG)
        elif not (line := line.strip().removeprefix("\ufeff")):
            continue
        elif _LIKE_AN_EVENT.search(line):
            yield _encoded(number, _event_within(line))
        elif is_strict:
            yield _encoded(number, line)


def _lines(start: str, rest: IO[str]) -> Iterator[str | None]:
    """Yields each line, or None for one that is too long, which is never held whole."""
    *whole, partial = start.split("\n")
    yield from whole
    while line := partial + rest.readline(MAX_EVENT_CHARACTERS + 1):
        partial = ""
        if len(line) <= MAX_EVENT_CHARACTERS + 1 and (line.endswith("\n") or len(line) <= MAX_EVENT_CHARACTERS):
            yield line
            continue
        while line and not line.endswith("\n"):
            line = rest.readline(PIECE)
        yield None


def _event_within(line: str) -> str:
    """Returns the event after a log line's prefix, or within its JSON message. Failing that, returns the line."""
    has_quoted_event = '\\"eventTime\\"' in line or '\\"transform_version\\"' in line
    if line.startswith("{") and line.endswith("}") and not has_quoted_event:
        return line
    for brace in islice(re.finditer(r'\{\s*"', line), 20):
        with suppress(ValueError, RecursionError):
            document, end = json.JSONDecoder().raw_decode(line, brace.start())
            if "eventTime" in document or "transform_version" in document:
                return line[brace.start() : end]
            for value in document.values():
                if isinstance(value, str) and _LIKE_AN_EVENT.search(value):
                    return _event_within(value.strip())
    return line


def _in_document(start: str, rest: IO[str]) -> Iterator[Found]:
    """Yields each outermost JSON object. It stops at a fault, since nothing marks where the next one starts."""
    wrapper = _WRAPPER.match(start)
    held, line = "", 1 + start.count("\n", 0, wrapper.end() if wrapper else 0)
    position = depth = 0
    for piece in chain([start[wrapper.end() :] if wrapper else start], iter(lambda: rest.read(PIECE), "")):
        held, first = held + piece, 0
        while True:
            if not depth:
                gap = _BETWEEN.match(held, first)
                assert gap
                line, first = line + gap[0].count("\n"), gap.end()
                if (position := first) < len(held) and held[first] != "{":
                    if not wrapper:
                        yield Found(line, problem="Expected an event here. The rest of the file was not read.")
                    return
            if not (brace := _TO_BRACE.match(held, position)):
                break
            position, depth = brace.end(), depth + (1 if brace[1] == "{" else -1)
            if not depth:
                yield _encoded(line, held[first:position])
                line, first = line + held.count("\n", first, position), position
        held, position = held[first:], position - first
        if len(held) > MAX_EVENT_CHARACTERS:
            yield Found(line, problem=f"{_TOO_LONG} The rest of the file was not read.")
            return
    if held:
        yield Found(
            line, problem="The event that starts here is cut short, or has a quotation mark that is not closed."
        )
