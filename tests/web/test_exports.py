import pytest
from django.db import OperationalError

from lineage_app.web.exports import csv_response


def test_an_export_states_its_length():
    response = csv_response("Dépôts", ["clé"], [["é"]])
    assert (response.getvalue().decode(), response["Content-Length"]) == ("clé\r\né\r\n", "10")


def test_an_export_that_fails_halfway_sends_nothing():
    def rows():
        yield from ([number] for number in range(5000))
        raise OperationalError

    with pytest.raises(OperationalError):
        csv_response("rows", ["number"], rows())
