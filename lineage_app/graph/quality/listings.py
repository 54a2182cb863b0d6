"""The table of tests, for the pages of lines, runs and datasets."""

from collections import Counter
from collections.abc import Iterable

from django.http import HttpRequest

from lineage_app.core.web.listings import Column, Listing
from lineage_app.graph.quality.tested_data import Evidence
from tieout_engine.formats.assertions import Outcome


def tests_listing(request: HttpRequest, tests: list[Evidence], caption: str) -> Listing:
    columns = [
        Column("Dataset", "result.dataset.name", link="result.dataset"),
        Column("Test", "result.name", "code"),
        Column("Column", "result.column", "code"),
        Column("Result", "result.outcome", "status"),
        Column("Tested", "result.tested_at", "time", link="result.run"),
        Column("Snapshot named", "result.snapshot", "hash"),
    ]
    if any(each.remark for each in tests):
        columns.append(Column("Note", "remark"))
    return Listing(request, "tests", caption, tests, columns, page_size=25)


def tally(tests: Iterable[Evidence]) -> str:
    """Counts results by outcome, as in "1 failed, 12 passed"."""
    counts = Counter(each.result.outcome for each in tests)
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])
