"""Provides an enumeration with labels, like Django's TextChoices, for code that has no Django."""

from enum import StrEnum
from typing import Self


class Choices(StrEnum):
    """Enumerates strings, each of which has a label to show to people."""

    label: str

    def __new__(cls, value: str, label: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.label = value, label or value.capitalize()
        return member

    @classmethod
    def choices(cls) -> list[tuple[str, str]]:
        return [(member.value, member.label) for member in cls]
