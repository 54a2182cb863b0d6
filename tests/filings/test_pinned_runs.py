from datetime import date

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from reviews.filings.models import Filing
from reviews.filings.pinned_runs import find_writes
from tests.support.events import dataset
from tieout_engine.names import Name


@pytest.mark.parametrize("is_pinned", [False, True])
def test_more_datasets_take_no_more_queries(bank, is_pinned):
    def queries(size):
        """Asks by their other names for `size` datasets, each written for the period and then for the next."""
        wanted = {}
        for name in (f"{size}_{number}" for number in range(size)):
            report = dataset(f"report{name}", also=[f"alias{name}"])
            bank.send(*bank.events(report, parameters={"reporting_date": "2026-03-31T00:00:00"}))
            wanted[Name("warehouse", f"alias{name}"), bank.last_run if is_pinned else ""] = bank.last_run
            bank.send(*bank.events(report, parameters={"reporting_date": "2026-06-30"}))
        filing = Filing(period=date(2026, 3, 31), entity="bank", named_runs=[], pinned_at=timezone.now())
        with CaptureQueriesContext(connection) as captured:
            assert {pin: write.run.run_id for pin, write in find_writes(filing, wanted).items()} == wanted
        return len(captured)

    assert queries(1) == queries(3)
