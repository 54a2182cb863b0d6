"""Journals the rows that leave, and the personal data that is shown. An entry names them and never holds them."""

from collections.abc import Mapping
from typing import Any

from lineage_app.accounts.models import User
from lineage_app.journal import actions as journal
from tieout_engine.traces import Table


def record_export(subject: Mapping[str, Any], *, actor: User) -> None:
    journal.record("rows_exported", dict(subject), actor=actor)


def record_unmasking(subject: Mapping[str, Any], table: Table, row: int, columns: list[str], *, actor: User) -> None:
    place = {"namespace": table.namespace, "dataset": table.name, "snapshot": table.snapshot, "row": row}
    journal.record("row_unmasked", {**subject, **place, "columns": columns}, actor=actor)
