"""Turns the bytes of a user's file into text."""

import codecs
import io
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import IO

import chardetng_py

from tieout_engine.errors import BadInput
from tieout_engine.sizes import MB
from tieout_engine.text import quoted

# Stored with a snapshot whose code page is unclear. It is read once a tag declares one.
UNKNOWN = "unknown"
_PIECE = 64 * 1024
_PIECES_SAMPLED = 16
_WESTERN = "cp1252"
# Shown in a question. The last two, of Excel's "CSV (Macintosh)" and "CSV (MS-DOS)", are unknown to the detector.
_OFFERED = (_WESTERN, "cp1250", "cp1254", "mac-roman", "cp850")
# With ASCII, the bytes that say nothing of a file's language.
_SIGNS = bytes(range(128)) + "£€¥¢§©®™°±½‘’“”«»–—…•\xa0".encode(_WESTERN)  # noqa: RUF001
# Fewer different letters than this fit several code pages. Those of Icelandic are then more likely Turkish.
_TELLING, _ICELANDIC = 5, frozenset("ÐÝÞðýþ".encode(_WESTERN))
# What a wrong code page makes of words. A file may have one such place in 20 letters that are not ASCII.
_GARBLED = re.compile(
    r"""[A-Za-z][^\0-\x7f\xa0´’–—À-ɏ][A-Za-z] | [£€©…](?![mbt])[a-z]{3} | [‚ƒˆ˜¤\ufffd]       # Cl‚ment, £ukasz
    | [a-z][À-ÞŒŠŽŸŚŤŹ] | [A-Z][À-ÞŒŠŽŸŚŤŹ][a-z] | [A-Z][à-ÿšž][A-Z]                       # AndrŽ, MŸller, GARZàN
    | (?i:[b-df-hj-np-t])š[b-df-hj-np-t] | [a-z]’as?\b | [A-Za-z][–—](?:[ao]s?|ez|n)\b      # Jšrg, Mar’a, Pe–a
    | \b[ÐÛœŁ](?![^\W\d]) | \d[Êÿ]\d | [À-ÿ]{4}                                            # œ100, 1Ê204, ÁÖÈÙ
    """,  # noqa: RUF001
    re.VERBOSE,
)
# The detector gives the web's names, by which browsers mean Windows's larger sets.
_SUPERSETS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950", "windows-874": "cp874"}


class UnclearEncoding(BadInput):
    """The file's code page is ambiguous. The message quotes none of its text, and `question` shows one word."""

    def __init__(self, line: int, readings: dict[str, str]) -> None:
        super().__init__(
            f"Line {line:,} is not UTF-8, and the file does not show which code page it is in.", field="encoding"
        )
        choices = ", ".join(f"{quoted(word)} in {name}" for word, name in readings.items())
        self.question = f"{self.message} It reads {choices}. Give the encoding, or save the file again as UTF-8."


def encoding_of(file: IO[bytes], declared: str = "") -> str:
    """Returns the name of a file's codec: by its byte-order mark, as declared, or else as Firefox would detect it.

    The detector always answers, and gives no confidence. Raises UnclearEncoding where its answer would be a guess.
    """
    if (marked := json.detect_encoding(file.read(4))) != "utf-8":
        return marked
    if declared:
        return codec_named(declared)
    file.seek(0)
    pieces = iter(lambda: file.read(_PIECE) + file.readline(_PIECE), b"")
    sample = b"".join(islice((piece for piece in pieces if not piece.isascii()), _PIECES_SAMPLED))
    if _is_mostly_utf8(sample):
        return "utf-8"
    letters = sample.translate(None, _SIGNS)
    is_telling = len(set(letters)) >= _TELLING
    # Beside so few letters, a column of pounds would count as Polish.
    detected = chardetng_py.detect(sample if is_telling else sample.translate(None, _SIGNS[128:]))
    detected = codec_named(_SUPERSETS.get(detected, detected))
    codec = _WESTERN if letters.decode(detected, "replace") == letters.decode(_WESTERN, "replace") else detected
    is_garbled = 20 * len(_GARBLED.findall(sample.decode(codec, "replace"))) > len(letters)
    if not is_garbled and (is_telling or (codec == _WESTERN and _ICELANDIC.isdisjoint(letters))):
        return codec
    raise _unclear(file, (detected, *_OFFERED))


def decode(content: bytes, declared: str = "") -> str:
    """Returns a file's text. Raises BadInput, with the line, for a byte that is not in its encoding."""
    encoding = encoding_of(io.BytesIO(content), declared)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(error.encoding, "replace")
        raise not_text(encoding, len(io.StringIO(f"{before}.", newline="").readlines())) from error


def is_code_page(encoding: str) -> bool:
    return not encoding.lower().startswith(("utf", "ascii", UNKNOWN)) and bool(encoding)


def detected_code_page(content: bytes, declared: str = "") -> str:
    """Returns the code page that `decode` had to detect for a file, or "" if it is Unicode or was declared."""
    return found if not declared and is_code_page(found := encoding_of(io.BytesIO(content))) else ""


def first_word(text: str) -> str:
    """Returns the first word that is not ASCII, by which a person can tell whether the code page is right."""
    lines = (line for line in io.StringIO(text) if not line.isascii())
    words = (word for line in lines for word in re.split(r"[\0-@|\\]", line) if not word.isascii())
    return next(words, "")[:60]


def read_as(encoding: str, word: str = "") -> str:
    """Returns the sentence that tells a person how their file was read."""
    shown = f", in which it has {quoted(word)}" if word else ""
    return f"Read as {encoding}{shown}. If that is wrong, give the file again with its encoding."


def notes_on_encoding(content: bytes, declared: str = "") -> list[str]:
    """Returns a note if a file's code page was detected. The same bytes can be words in two, as Miglė and Miglë."""
    if encoding := detected_code_page(content, declared):
        return [read_as(encoding, first_word(content.decode(encoding, "replace")))]
    return []


def not_text(encoding: str, line: int) -> BadInput:
    name = encoding.removesuffix("-sig").upper()
    return BadInput(f"Line {line:,} is not text in {name}. Retype it, or save the file again as UTF-8.")


def codec_named(name: str) -> str:
    """Returns Python's name for an encoding, such as cp1251 for Windows-1251."""
    with suppress(LookupError, ValueError):
        # Python also has codecs that are no character set, such as base64, idna and unicode_escape.
        if "\n".encode(name).decode(name) == "\n" and not re.search("escape|idna|punycode", codecs.lookup(name).name):
            return codecs.lookup(name).name
    raise BadInput(f"{quoted(name)} is not a known encoding. Give one like utf-8 or windows-1251.", field="encoding")


def _is_mostly_utf8(sample: bytes) -> bool:
    """Returns whether UTF-8 fits most of a sample. One stray byte would make a detector garble the whole file."""
    text = sample.decode(errors="ignore")
    return len(text) - len(text.encode("ascii", "ignore")) >= len(sample) - len(text.encode())


def _unclear(file: IO[bytes], names: Iterable[str]) -> UnclearEncoding:
    """Returns the error that shows the first word that is not ASCII, as each of these codecs reads it."""
    file.seek(0)
    lines = io.TextIOWrapper(file, "latin-1")
    number, line = next(each for each in enumerate(iter(lambda: lines.readline(MB), ""), 1) if not each[1].isascii())
    lines.detach()
    word = next(each for each in re.split(r"[\0-@|]", line) if not each.isascii()).encode("latin-1")
    readings: dict[str, str] = {}
    for name in names:
        readings.setdefault(word.decode(name, "replace"), name)
    return UnclearEncoding(number, readings)
