from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper


class DigestField(models.CharField[str, str]):
    """Only ever matched whole. On PostgreSQL, a `varchar` would get a second index for LIKE, and a slow collation."""

    def __init__(self, *arguments: Any, max_length: int = 64, **options: Any) -> None:
        super().__init__(*arguments, max_length=max_length, **options)

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return f"character varying({self.max_length})" + ' COLLATE "C"' * (connection.vendor == "postgresql")
