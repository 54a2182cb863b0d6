"""Wraps the values of a JSON document with their paths, so that an error can name the field."""

import json
from collections.abc import Iterator
from typing import Any

from tieout_engine.errors import BadInput
from tieout_engine.names import Name
from tieout_engine.text import shortened, storable


class Node:
    __slots__ = ("_key", "_parent", "value")

    def __init__(self, value: Any, parent: "Node | None" = None, key: str | int = "") -> None:
        self.value, self._parent, self._key = value, parent, key

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        """Returns a member, which is empty if it or this node is missing."""
        members = self.value if type(self.value) is dict else self._as(dict, "an object")
        return Node(members.get(key), self, key)

    def __iter__(self) -> Iterator["Node"]:
        return (Node(item, self, index) for index, item in enumerate(self._as(list, "an array")))

    def members(self) -> Iterator[tuple[str, "Node"]]:
        return ((storable(key), Node(item, self, key)) for key, item in self._as(dict, "an object").items())

    @property
    def path(self) -> str:
        before = self._parent.path if self._parent is not None else ""
        if isinstance(self._key, int):
            return f"{before}[{self._key}]"
        return f"{before}.{shortened(storable(self._key))}".strip(".")

    def text(self) -> str:
        """Returns the value as text, which is empty if it is missing. Raises BadInput for an object or an array."""
        if isinstance(self.value, dict | list):
            raise self.complaint("Expected text.")
        return self.any_as_text()

    def any_as_text(self) -> str:
        if self.value is None:
            return ""
        return storable(self.value) if isinstance(self.value, str) else json.dumps(self.value, sort_keys=True)

    def required_text(self) -> str:
        if not (text := self.text()).strip():
            raise self.complaint("This field is required.")
        return text

    def name(self) -> Name:
        return Name(self["namespace"].required_text(), self["name"].required_text())

    def complaint(self, message: str) -> BadInput:
        return BadInput(message, field=self.path)

    def _as(self, kind: type, described: str) -> Any:
        if self.value is None:
            return kind()
        if not isinstance(self.value, kind):
            raise self.complaint(f"Expected {described}.")
        return self.value
