"""Reads column lineage, which is most of an event, at a tenth of the cost where it keeps to the specification."""

from functools import lru_cache
from operator import attrgetter
from threading import Lock
from typing import NamedTuple

import msgspec
from cachetools import LRUCache, cached

from lineage_app.formats.events import Edge, Edges
from tieout_engine.digests import sha256
from tieout_engine.names import Name
from tieout_engine.sizes import MB

REMEMBERED_BYTES = 100 * MB
BYTES_AN_EDGE = 160


class _Transformation(msgspec.Struct, gc=False):
    type: str | None = None
    subtype: str | None = None
    description: str | None = None


class _Origin(msgspec.Struct, gc=False):
    namespace: str
    name: str
    field: str
    transformations: list[_Transformation] | None = None


class _Column(msgspec.Struct, gc=False, rename="camel"):
    input_fields: list[_Origin]
    transformation_type: str | None = None
    transformation_description: str | None = None


_columns = msgspec.json.Decoder(dict[str, _Column])


def fast_edges(fields: object) -> tuple[Edge, ...] | None:
    """Returns the edges of a `columnLineage` facet's `fields`, or None if they need the slower, careful reader."""
    try:
        return _read(msgspec.json.encode(fields)).edges
    except (msgspec.MsgspecError, ValueError, OverflowError):
        return None


class _Read(NamedTuple):
    edges: tuple[Edge, ...]
    size: int


# A job states the same lineage run after run.
@cached(LRUCache(REMEMBERED_BYTES, getsizeof=attrgetter("size")), key=sha256, lock=Lock())
def _read(text: bytes) -> _Read:
    if b"\\u0000" in text:
        raise ValueError("It has to be made storable.")
    edges = Edges(edge for target, column in _columns.decode(text).items() for edge in _edges_into(target, column))
    return _Read(edges, len(text) + BYTES_AN_EDGE * (len(edges) + 1))


def _edges_into(target: str, column: _Column) -> list[Edge]:
    subtype, expression, edges = (column.transformation_type or "").lower(), column.transformation_description or "", []
    for origin in column.input_fields:
        source = _name(origin.namespace, origin.name)
        if not origin.transformations:
            edges.append(Edge(source, origin.field, target, True, subtype, expression))
            continue
        for each in origin.transformations:
            how = (each.type or "").upper() != "INDIRECT", (each.subtype or "").lower(), each.description or ""
            edges.append(Edge(source, origin.field, target, *how))
    return edges


@lru_cache(maxsize=64)
def _name(namespace: str, name: str) -> Name:
    if not (namespace.strip() and name.strip()):
        raise ValueError("A name is required.")
    return Name(namespace, name)
