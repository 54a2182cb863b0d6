import pytest

from tests.evidence.packs import Downloaded


@pytest.fixture
def pack_of(people, tmp_path):
    return lambda line, path="": Downloaded(people.auditor, path or f"/filings/{line.filing}", tmp_path)
