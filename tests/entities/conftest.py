import pytest

from tests.evidence.conftest import pack_of  # noqa: F401
from tests.examination.conftest import ask  # noqa: F401
from tests.support.group import Group


@pytest.fixture
def group(desk):
    return Group(desk)
