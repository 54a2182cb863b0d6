from typing import NamedTuple


class Name(NamedTuple):
    namespace: str
    name: str


class Field(NamedTuple):
    name: str
    type: str
