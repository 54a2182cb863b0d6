"""Reads owners and definitions from the facets of a dataset or a job."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from tieout_engine.choices import Choices
from tieout_engine.formats.nodes import Node
from tieout_engine.text import MASK, shortened, storable

# A dataset facet of Tieout's own, since OpenLineage has no owner for a column, and no definition without a schema.
COLUMNS_FACET = "tieout_columns"
MAX_OWNERS, MAX_OWNER_LENGTH, MAX_DEFINITION_LENGTH = 20, 200, 10_000
# Airflow sends its default, or that masked, for a task that names no owner.
_NOBODY = {"", "airflow", MASK}


class Topic(Choices):
    OWNERS = "owners"
    DEFINITION = "definition"


class Note(NamedTuple):
    """A definition, or owners one to a line. An empty text takes back what earlier events said."""

    topic: Topic
    # Empty for the dataset or the job as a whole.
    column: str
    text: str


def notes_in(facets: Node, errors: AbstractContextManager[None]) -> tuple[Note, ...]:
    """Returns what the facets state. `errors` catches the complaint about one that cannot be read."""
    notes: list[Note] = []
    for name in _READERS if isinstance(facets.value, dict) else ():
        if facets.value.get(name):
            with errors:
                notes.extend(_READERS[name](facets[name]))
    return tuple(notes)


def owners_as_text(names: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, (" ".join(name.split()) for name in names))))


def _ownership(facet: Node, column: str = "") -> Iterator[Note]:
    if facet["_deleted"].value is True or facet["owners"].value == []:
        yield Note(Topic.OWNERS, column, "")
        return
    stated = (shortened(owner["name"].text().strip(), MAX_OWNER_LENGTH) for owner in facet["owners"])
    if names := [name for name in stated if name not in _NOBODY]:
        yield Note(Topic.OWNERS, column, owners_as_text(names[:MAX_OWNERS]))


def _documentation(facet: Node, column: str = "") -> Iterator[Note]:
    """Yields nothing for an empty description, which emitters send for whatever they know nothing of."""
    if facet["_deleted"].value is True:
        yield Note(Topic.DEFINITION, column, "")
    elif text := facet["description"].text().strip():
        yield _definition(column, text)


def _schema(facet: Node) -> Iterator[Note]:
    return iter(()) if facet["_deleted"].value is True else _fields(facet["fields"].value, "")


def _fields(fields: object, within: str) -> Iterator[Note]:
    """Reads the values as they are, since every event has many. The schema's own reader names what is malformed."""
    for field in fields if type(fields) is list else ():
        if type(field) is dict and type(name := field.get("name")) is str and name:
            if type(text := field.get("description")) is str and (text := text.strip()):
                yield _definition(storable(within + name), storable(text))
            if nested := field.get("fields"):
                yield from _fields(nested, f"{within}{name}.")


def _columns(facet: Node) -> Iterator[Note]:
    for name, column in facet["columns"].members():
        if name:
            yield from (*_ownership(column, name), *_documentation(column, name))


def _definition(column: str, text: str) -> Note:
    return Note(Topic.DEFINITION, column, shortened(text, MAX_DEFINITION_LENGTH))


_READERS = {"ownership": _ownership, "documentation": _documentation, "schema": _schema, COLUMNS_FACET: _columns}
