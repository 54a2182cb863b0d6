"""Model fields. Migrations name them by this path, so they stay here."""

from decimal import Decimal
from typing import Any, TypeVar

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

_Set = TypeVar("_Set", contravariant=True)
_Get = TypeVar("_Get", covariant=True)


class MoneyField(models.Field[_Set, _Get]):
    """An exact amount. It is stored as text, since SQLite keeps only 15 digits, so add amounts up in Python."""

    _pyi_private_set_type: Decimal
    _pyi_private_get_type: Decimal

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Decimal | None:
        return self.to_python(value)

    def to_python(self, value: Any) -> Decimal | None:
        return None if value is None else Decimal(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else format(value, "f")


class DigestField(models.CharField[str, str]):
    """A hash, which is only matched whole. A plain `varchar` would get a LIKE index and a slow collation."""

    def __init__(self, *arguments: Any, max_length: int = 64, **options: Any) -> None:
        super().__init__(*arguments, max_length=max_length, **options)

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return f"character varying({self.max_length})" + ' COLLATE "C"' * (connection.vendor == "postgresql")
