import pytest

from tests.changes.workbooks.books import Books


@pytest.fixture
def books(desk):
    return Books(desk)
