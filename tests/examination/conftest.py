import pytest
from django.test import Client

from tests.support.bank import settle


@pytest.fixture
def ask(people):
    """Gets an address as the auditor, and waits out a 202."""

    def get(path, expect=200):
        for _ in range(2):
            response = Client().get(f"/api/v1{path}", headers={"Authorization": f"Bearer {people.auditor.token}"})
            if response.status_code != 202:
                break
            settle()
        assert response.status_code == expect, response.text
        return response.json()

    return get
