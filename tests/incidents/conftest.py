import pytest

from tests.incidents.group import Group
from tests.support.sharing import shared


@pytest.fixture
def group(bank):
    return shared(Group(bank).filed)
