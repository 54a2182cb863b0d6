"""Says what open incidents need, so that retention keeps it."""

from typing import Any

from django.db.models import QuerySet

from reviews.incidents.models import Incident, ReachedFiling, State


def filings_in_use() -> QuerySet[Any]:
    return ReachedFiling.objects.filter(incident__state=State.OPEN).values("filing")


def runs_in_use() -> set[int]:
    return _named_as("run_pk", "corrected_run_pk")


def snapshots_in_use() -> set[str]:
    return _named_as("wrong", "corrected")


def _named_as(*fields: str) -> set[Any]:
    faults = Incident.objects.filter(state=State.OPEN).values_list(*(f"fault_json__{field}" for field in fields))
    return {value for fault in faults for value in fault if value}
