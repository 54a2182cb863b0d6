"""Remembers which dataset a frame is, for as long as the frame lives."""

import weakref
from typing import Any

# By the frame's id, since frames cannot be hashed. Each is a Snapshot, with a source if it was read from that.
_origins: dict[int, Any] = {}


def remember(frame: object, snapshot: object) -> None:
    if id(frame) not in _origins:
        weakref.finalize(frame, _origins.pop, id(frame), None).atexit = False
    _origins[id(frame)] = snapshot


def origin_of(frame: object) -> Any:
    return _origins.get(id(frame))


def is_result(frame: object) -> bool:
    """Returns whether a decorated function returned this frame."""
    return (origin := origin_of(frame)) is not None and origin.source is None
