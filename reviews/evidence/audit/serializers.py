from datetime import date
from typing import Any

from rest_framework import serializers

from tieout_client.audit.entries import Days
from tieout_engine.errors import BadInput


class DaysSerializer(serializers.Serializer[Any]):
    first = serializers.DateField(label="From")
    last = serializers.DateField(label="Until")


def checked_days(first: date, last: date) -> Days:
    if last < first:
        raise BadInput("The last day is before the first.", field="last")
    return Days(first, last)
