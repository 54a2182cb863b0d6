"""A workbook that cannot be read is refused, with the reason, and proves nothing."""

import struct
import zipfile

import pytest

from tests.engine.office.books import Book, Shelf, edited, lines_of
from tieout_engine.backends.base import Limits
from tieout_engine.errors import Refused
from tieout_engine.workbooks.questions import preview

LOANS_PART = "xl/worksheets/sheet2.xml"


def written(change):
    return lambda path, target: target.write_bytes(change(path.read_bytes()))


def with_part(name, change):
    return lambda path, target: edited(path, target, {name: change})


def with_a_password(content):
    """Only the container's mark and the name of its stream, which is all that can be read without the password."""
    return bytes.fromhex("d0cf11e0a1b11ae1").ljust(1024, b"\0") + "EncryptedPackage".encode("utf-16-le") + content[::-1]


def stating_a_size(size):
    def change(content):
        entry = content.rindex(b"PK\x01\x02", 0, content.rindex(LOANS_PART.encode()))
        return content[: entry + 24] + struct.pack("<I", size) + content[entry + 28 :]

    return written(change)


def with_a_byte_changed(path, target):
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        part = archive.getinfo(LOANS_PART)
    content[part.header_offset + part.compress_size // 2] ^= 0xFF
    target.write_bytes(content)


BAD_FILES = {
    "with a password": (written(with_a_password), "protected"),
    "cut short": (written(lambda content: content[: len(content) // 2]), "damaged"),
    "a byte changed": (with_a_byte_changed, "damaged"),
    "a sheet cut short": (with_part(LOANS_PART, lambda text: text[: len(text) // 2]), "damaged"),
    "a sheet missing": (with_part(LOANS_PART, lambda text: None), "damaged"),
    "its text missing": (with_part("xl/sharedStrings.xml", lambda text: None), "damaged"),
    "no list of sheets": (with_part("xl/workbook.xml", lambda text: None), "damaged"),
    "larger than it says": (stating_a_size(100), "damaged"),
    "gigabytes unpacked": (stating_a_size(4_000_000_000), "oversized"),
}


@pytest.fixture(scope="module")
def shelf(office):
    return Shelf(office, {"good": Book()})


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_refused_by_name(shelf, tmp_path, case):
    spoil, word = BAD_FILES[case]
    spoil(shelf.paths["good"], path := tmp_path / "bad.xlsx")
    with pytest.raises(Refused, match=word):
        preview(path, Limits())


@pytest.mark.parametrize("case", ["with a password", "a sheet cut short", "gigabytes unpacked"])
def test_a_line_from_a_bad_file_says_why_it_is_not_proven(shelf, tmp_path, case):
    spoil, word = BAD_FILES[case]
    spoil(shelf.paths["good"], path := tmp_path / "bad.xlsx")
    line = lines_of(path, shelf.books["good"])["bystander"]
    assert (line.status != "proven", word in line.why) == (True, True), line.why
