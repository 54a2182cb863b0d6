import pytest
from django.db import OperationalError

from lineage_app.core.web.exports import csv_response, in_batches
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.models import Work


def test_a_short_export_states_its_length():
    response = csv_response("Dépôts", ["clé"], [["é"]])
    assert (response.getvalue().decode(), response["Content-Length"]) == ("clé\r\né\r\n", "10")


def test_an_export_that_fails_at_its_start_sends_nothing():
    def rows():
        yield from ([number] for number in range(1500))
        raise OperationalError

    with pytest.raises(OperationalError):
        csv_response("rows", ["number"], rows())


def test_a_table_is_read_in_its_order_and_can_change_between_batches(db):
    request_work("test", range(7))
    rows = in_batches(Work.objects.order_by("-key"), 3)
    first = next(rows)
    Work.objects.filter(key="1").delete()
    assert [each.key for each in (first, *rows)] == list("654320")
