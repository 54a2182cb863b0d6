"""Writes and reads a list of parts: a snapshot that names other stored files, whose rows are its own, in order.

    {"format":"tieout-parts-1","parts":[{"name":"sha256:…"},{"name":"sha256:…","label":"branch=north/0.parquet"}]}

A part is Parquet, CSV or another list. Pipelines write lists too, so this needs only the standard library.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tieout_engine.errors import BadInput
from tieout_engine.names import Field
from tieout_engine.sizes import MB
from tieout_engine.text import quoted
from tieout_engine.versions import Format

# It allows for spaces, so that a list which has them is refused as a list, and not read as CSV.
_START = re.compile(rb'\s*\{\s*"format"\s*:\s*"tieout-parts-(\d{1,9})')
_START_BYTES = 64
MAX_LIST_MB = 32
MAX_DEPTH = 24
# A few small lists that repeat each other can stand for more parts than could ever be read.
MAX_PARTS = 1_000_000
_FEWEST_IN_A_NODE = 4
_NAME = re.compile(r"sha256:[0-9a-f]{64}")
# They are written into SQL.
_TYPE = re.compile(
    r"BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DECIMAL\(\d\d?,\d\d?\)|VARCHAR|BLOB|UUID|DATE|TIME"
    r"|TIMESTAMP(_NS|TZ_NS| WITH TIME ZONE)?"
)


class Constant(NamedTuple):
    """A column with one value in all of a part's rows, such as a partition's. The value is text, to be cast."""

    name: str
    type: str
    value: str | None


class Part(NamedTuple):
    """An entry of a list. One that names another list can have only a label."""

    name: str
    # What messages call it, such as its path in a lake.
    label: str = ""
    # Each takes the place of any column of that name in the file.
    constants: tuple[Constant, ...] = ()
    # Names a stored Parquet file whose column `pos` has the positions, from zero, of the rows that do not count.
    deleted: str = ""
    # Pairs of a name in the file and a name in the table. With any, the file's other columns are not read.
    renamed: tuple[tuple[str, str], ...] = ()
    # A CSV's, unless the dataset's tag declares one.
    encoding: str = ""
    # Set by `build_tree` on a list that only stands for a slice of its parent's entries.
    is_node: bool = False

    @property
    def files(self) -> list[str]:
        return [self.name, self.deleted] if self.deleted else [self.name]

    def called(self, file: str = "") -> str:
        """Returns the part, or the `file` of its deleted rows, as a message names it."""
        own = f"part {quoted(self.label)} ({self.name})" if self.label else f"part {self.name}"
        return own if file in ("", self.name) else f"file {file} of the deleted rows of {own}"


class PartList(NamedTuple):
    parts: tuple[Part, ...]
    # The table's columns, with types as DuckDB spells them. A part gives NULL for one that it lacks, and its others
    # are not read. An empty type is whatever the parts have. Without columns, all parts need the same names.
    columns: tuple[Field, ...] = ()

    @property
    def files(self) -> list[str]:
        """Returns the files that it names itself, each once."""
        return list(dict.fromkeys(name for part in self.parts for name in part.files))

    def encoded(self) -> bytes:
        """Returns its canonical bytes, so that equal lists have one name."""
        columns = {"columns": self.columns} if self.columns else {}
        parts = [{key: value for key, value in zip(Part._fields, part, strict=True) if value} for part in self.parts]
        document = {"format": f"tieout-parts-{Format.PARTS.latest}", **columns, "parts": parts}
        return json.dumps(document, separators=(",", ":")).encode()


class Tree(NamedTuple):
    # The snapshot's name, which is that of the last list.
    name: str
    # Each list's bytes by its name, after those of the lists that it names.
    lists: dict[str, bytes]


class Leaf(NamedTuple):
    """A file of rows, at its place in a snapshot."""

    part: Part
    # The number of the entry that it is or lies under, among those that were given to `build_tree`.
    entry: int
    # The columns that the lists above it state, the nearest first.
    stated: tuple[tuple[Field, ...], ...]


class Expanded(NamedTuple):
    # A list without parts that states columns is a leaf without a name, since its columns still count.
    leaves: list[Leaf]
    entry_count: int


def build_tree(parts: Iterable[Part], columns: Iterable[Field] = (), *, zeros: int = 1) -> Tree:
    """Returns the lists for any number of parts. Cuts depend on content, so unchanged slices give the same lists.

    A node ends at a name that ends in so many `zeros`, or at eight times the usual length, which is 16 ** `zeros`.
    """
    lists: dict[str, bytes] = {}

    def add(listed: PartList) -> str:
        decode(content := listed.encoded())
        lists[name := f"sha256:{hashlib.sha256(content).hexdigest()}"] = content
        return name

    level = tuple(parts)
    if len(level) > MAX_PARTS:
        raise _too_many()
    while len(slices := list(_slices(level, zeros))) > 1:
        level = tuple(Part(add(PartList(each)), is_node=True) for each in slices)
    return Tree(add(PartList(level, tuple(columns))), lists)


def _slices(parts: tuple[Part, ...], zeros: int) -> Iterator[tuple[Part, ...]]:
    start, most, mark = 0, 8 * 16**zeros, "0" * zeros
    for end, part in enumerate(parts, start=1):
        if end - start == most or (end - start >= _FEWEST_IN_A_NODE and part.name.endswith(mark)) or end == len(parts):
            yield parts[start:end]
            start = end


def starts_a_list(content: bytes) -> bool:
    return bool(_START.match(content[:_START_BYTES]))


def is_list(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return starts_a_list(file.read(_START_BYTES))


def read_list(path: Path) -> PartList | None:
    """Returns the list in a file, or None if it holds anything else. Raises BadInput if the list is not valid."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
        return decode(start + file.read(MAX_LIST_MB * MB)) if starts_a_list(start) else None


def decode(content: bytes) -> PartList:
    if len(content) > MAX_LIST_MB * MB:
        raise BadInput(f"A list of parts can have at most {MAX_LIST_MB} MB. Divide it into lists that another names.")
    version = _START.match(content)
    if version and (objection := Format.PARTS.objection_to(int(version[1]))):
        raise BadInput(f"The list {objection}.")
    try:
        document = json.loads(content)
        columns = tuple(Field(*_texts(each)) for each in document.get("columns", ()))
        listed = PartList(tuple(map(_part, document["parts"])), columns)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise BadInput("The list of parts is cut short, or has a field that is not as its format says.") from error
    if listed.encoded() != content:
        raise BadInput("The list of parts is not in its canonical form: ASCII JSON with no spaces or empty fields.")
    _check_columns(columns, may_be_untyped=True)
    return listed


def _part(stated: dict[str, Any]) -> Part:
    part = Part(**stated)
    _texts([part.name, part.label, part.deleted, part.encoding])
    if not isinstance(part.is_node, bool):
        raise TypeError
    if wrong := [name for name in part.files if not _NAME.fullmatch(name)]:
        raise BadInput(
            f"The list names the part {quoted(wrong[0])}. A name is sha256: and 64 hex digits in lower case."
        )
    if not (part.constants or part.renamed):
        return part
    constants = tuple(Constant(*each) for each in part.constants)
    _texts([text for each in constants for text in (each.name, each.type, "" if each.value is None else each.value)])
    renamed = tuple((old, new) for old, new in map(_texts, part.renamed))
    _check_columns([Field(each.name, each.type) for each in constants], may_be_untyped=False)
    _check_columns([Field(new, "") for _, new in renamed], may_be_untyped=True)
    return part._replace(constants=constants, renamed=renamed)


def _texts(values: Any) -> list[str]:
    if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
        raise TypeError
    "".join(values).encode()  # refuses a lone surrogate
    return values


def _check_columns(columns: Sequence[Field], *, may_be_untyped: bool) -> None:
    seen = set()
    for name, kind in columns:
        if not name or (folded := name.encode().lower()) in seen:
            raise BadInput(f"The list of parts has a column without a name, or has {quoted(name)} twice.")
        if not (_TYPE.fullmatch(kind) or (may_be_untyped and not kind)):
            raise BadInput(f"The list of parts gives {quoted(name)} the type {quoted(kind)}, which it cannot state.")
        seen.add(folded)


def expand(root: PartList, read: Callable[[Part], PartList | None]) -> Expanded:
    """Returns the files of rows under a list, in order. `read` gives the list that a part is, if it is one."""
    leaves: list[Leaf] = []
    entries = visits = 0

    def visit(listed: PartList, entry: int | None, stated: tuple[tuple[Field, ...], ...], depth: int) -> None:
        nonlocal entries, visits
        if depth > MAX_DEPTH:
            raise BadInput(f"Its lists of parts lie more than {MAX_DEPTH} deep.")
        if (visits := visits + len(listed.parts)) > 2 * MAX_PARTS:  # the lists count here too
            raise _too_many()
        stated = (listed.columns, *stated) if listed.columns else stated
        if listed.columns and not listed.parts:
            leaves.append(Leaf(Part(""), entries if entry is None else entry, stated))
        for part in listed.parts:
            inner, own = read(part), entry
            if own is None and not (inner and part.is_node):
                own, entries = entries, entries + 1
            if inner is None:
                assert own is not None
                leaves.append(Leaf(part, own, stated))
            elif part.constants or part.deleted or part.renamed:
                raise BadInput(f"Its {part.called()} is a list, which cannot have constants, deletions or new names.")
            else:
                visit(inner, own, stated, depth + 1)

    visit(root, None, (), 1)
    if len(leaves) > MAX_PARTS:
        raise _too_many()
    return Expanded(leaves, entries)


def _too_many() -> BadInput:
    return BadInput(f"A snapshot can have at most {MAX_PARTS:,} parts.")
