"""Lists the critical data elements: the columns that feed filed lines, each with its owner, definition and tests."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter

from django.db.models import OuterRef, Subquery
from django.urls import reverse

from lineage_app.accounts.models import User
from lineage_app.catalog.queries import Value, dataset_entries
from lineage_app.core.batches import grouped
from lineage_app.graph.models import Column
from lineage_app.graph.quality.models import QualityResult
from lineage_app.graph.quality.queries import latest_tests, severity
from lineage_app.graph.quality.tested_data import tests_in
from reviews.filings.models import Filing
from reviews.filings.queries import find_filing, find_line, live_filings
from reviews.owners.feeds import Feed, Feeds, Stage
from tieout_engine.choices import Choices
from tieout_engine.errors import BadInput
from tieout_engine.sql.parser import folded

CODES_LISTED = 250


class Lack(Choices):
    OWNER = "owner", "No owner"
    DEFINITION = "definition", "No definition"
    TESTS = "tests", "No tests"


ANY_LACK = "any"


@dataclass
class Element:
    feed: Feed
    # None if only a report names the column.
    column_id: int | None
    owners: Value
    definition: Value
    # Those of the column itself, worst first.
    tests: list[QualityResult]

    @property
    def address(self) -> str | None:
        return reverse("column", args=[self.column_id]) if self.column_id else None

    @property
    def missing(self) -> list[Lack]:
        return [lack for lack, held in zip(Lack, (self.owners, self.definition, self.tests), strict=True) if not held]

    @cached_property
    def codes(self) -> list[str]:
        """Returns the codes of its first lines, each once."""
        return list(dict.fromkeys(line.code for line in islice(self.feed.lines(), CODES_LISTED)))


def filings_in_view(reader: User, filing_id: int | None, code: str) -> list[Filing]:
    """Returns one filing, or else the reader's latest of each report and entity. A signed one precedes a draft."""
    if filing_id is not None:
        return [find_line(reader, filing_id, code).filing if code else find_filing(reader, filing_id)]
    if code:
        raise BadInput("Name the line's filing too.", field="filing")
    same = live_filings(reader).filter(report=OuterRef("report"), entity=OuterRef("entity")).order_by("-period", "pk")
    return list(live_filings(reader).filter(pk=Subquery(same.values("pk")[:1])).select_related("progress"))


def elements_of(reader: User, filings: Sequence[Filing], code: str = "") -> list[Element]:
    """Returns the elements behind these filings' lines, or behind one line, from the sources to the report."""
    feeds = Feeds(filings, code)
    entries, tests = dataset_entries(feeds.names), _tests_by_column(reader, feeds)
    every_name = Column.objects.filter(dataset__among={pk for ids in feeds.names.values() for pk in ids})
    columns = {(dataset, folded(name)): pk for pk, dataset, name in every_name.values_list("pk", "dataset", "name")}

    def element(feed: Feed) -> Element:
        dataset, name = feed.table.dataset_pk, folded(feed.column)
        ids = (columns.get((each, name)) for each in (dataset, *feeds.names[dataset]))
        owners, definition = entries[dataset].owners(name), entries[dataset].definition(name)
        return Element(feed, next(filter(None, ids), None), owners, definition, tests[feeds.names[dataset][0], name])

    order = [Stage.SOURCE, Stage.INTERMEDIATE, Stage.REPORTED]
    named = sorted(feeds, key=attrgetter("table.namespace", "table.name", "column"))
    return list(map(element, sorted(named, key=lambda feed: order.index(feed.stage))))


def lacking(elements: list[Element], missing: str) -> list[Element]:
    """Returns those without what `missing` names, or all if it is empty."""
    wanted = set(Lack) if missing == ANY_LACK else {missing}
    return [each for each in elements if not missing or wanted.intersection(each.missing)]


def _tests_by_column(reader: User, feeds: Feeds) -> defaultdict[tuple[int, str], list[QualityResult]]:
    """A dataset's latest test may be of another entity's data, so a limited auditor gets those of the filed data."""
    found: Iterable[tuple[int, Iterable[QualityResult]]]
    if reader.is_limited:
        tables = {key: table.dataset_pk for key, table in feeds.trace.tables.items()}
        found = ((tables[key], (each.result for each in some)) for key, some in tests_in(feeds.trace).items())
    else:
        found = latest_tests(feeds.names).items()
    results = [((feeds.names[pk][0], folded(each.column)), each) for pk, some in found for each in some]
    by_column: defaultdict[tuple[int, str], list[QualityResult]] = defaultdict(list)
    for (column, _), same in grouped(results, lambda pair: (pair[0], pair[1].name)).items():
        by_column[column].append(min((each for _, each in same), key=severity))
    for tests in by_column.values():
        tests.sort(key=lambda each: (severity(each), each.name))
    return by_column
