from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from tests.evidence.audit.packs import DownloadedAudit


@pytest.fixture
def audit_of(people, tmp_path):
    return lambda reader=None, **days: DownloadedAudit(reader or people.auditor, tmp_path, **days)


@pytest.fixture
def go_to(monkeypatch):
    """Sets the server's clock to noon on a day, from where it goes on ticking."""

    def set_clock(day):
        offset = datetime.fromisoformat(day).replace(tzinfo=UTC) + timedelta(hours=12) - datetime.now(UTC)

        class Shifted(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + offset

        monkeypatch.setattr(timezone, "datetime", Shifted)

    return set_clock
