from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper


class DigestField(models.CharField[str, str]):
    """Only ever matched whole. On PostgreSQL, Django gives a `varchar` a second index, for LIKE."""

    def __init__(self, *arguments: Any, max_length: int = 64, **options: Any) -> None:
        super().__init__(*arguments, max_length=max_length, **options)

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return f"character varying({self.max_length})"
