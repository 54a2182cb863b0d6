"""A filing on a table that is built day by day, from the days' arrival to its pack."""

from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from lineage_app.core.work.actions import request_work
from lineage_app.graph.models import Run
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.proofs.replays.queries import reusable_proofs
from reviews import flow
from reviews.filings.line_traces import trace_and_watch
from reviews.filings.models import Document, Filing, LineProof
from reviews.filings.tasks.line_proofs import TRACE_FILING
from reviews.incidents.faults import BadRows
from tests.evidence.packs import ALL_PROVEN, Downloaded
from tests.examination.looking import amounts
from tests.incidents.test_rows import measured
from tests.support.bank import PERIOD, settle
from tests.support.events import dataset
from tests.support.sharing import shared
from tieout_engine.checks.periods import find_mismatches
from tieout_engine.digests import digest_of
from tieout_engine.hops import testers
from tieout_engine.names import Name
from tieout_engine.traces import Ending

pytestmark = pytest.mark.one_database

BUILD = "SELECT * FROM book WHERE id NOT IN (SELECT id FROM feed) UNION ALL SELECT * FROM feed WHERE kind <> 'void'"
DAYS = ["2026-09-26", "2026-09-27", "2026-09-28", "2026-09-29", PERIOD]
# Each day adds a row, and the fourth also corrects the second's.
ROWS = [("d0", 1), ("d1", 7), ("d2", 100), ("d3", 1000), ("d4", 10000)]


def build_days(bank, days=DAYS):
    book = None
    for number, day in enumerate(days):
        bank.parameters["reporting_date"] = day
        rows = [(f"d{number}", "a", "credit", 10**number), (f"v{number}", "a", "void", 50)]
        feed = bank.source("feed", rows=rows + [("d1", "a", "credit", 7)] * (number == 3))
        sql, inputs = (BUILD, [book, feed]) if book else ("FROM feed WHERE kind <> 'void'", [feed])
        book = bank.sql("book", sql, *inputs, tags={"row_key": "id", "regulatory_scope": True}, run_id=day)
    bank.sql("report", "SELECT sum(amount) AS value FROM book", book)


class Days:
    def __init__(self, bank):
        self.bank, self.opened = bank, []

    def filed(self):
        build_days(self.bank)
        open_hop = testers.open_hop

        def spy(trace, key, *rest):
            self.opened.append(trace.tables[key].hop.run_id)
            return open_hop(trace, key, *rest)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(testers, "open_hop", spy)
            return self.bank.file("11108")


@pytest.fixture
def line(bank):
    return shared(Days(bank).filed)


def test_the_days_are_crossed_by_their_records_and_shown_as_one_box(bank, people):
    line = shared((days := Days(bank)).filed)
    assert set(days.opened) & set(DAYS) == {DAYS[0]}
    assert (line["status"], line.runs[:-1], line.bridge) == ("proven", DAYS, {"source": 11108})
    assert line.rows == {("feed", key): amount for key, amount in ROWS}
    page = people.auditor.page(line.path)
    assert "Open 4 daily builds: proven" in page
    assert "2026-09-29" in people.auditor.page(line.path, **{"rows-filter": "d1"}).partition('id="rows"')[2]


def test_the_rows_of_an_earlier_day_can_be_listed_and_opened(line, people):
    steps = LineProof.objects.get().steps
    path = f"{line.path}/lists/hop-{next(step.key for step in steps.hops if step.hop.run_id == DAYS[2])}"
    people.auditor.api("GET", path, expect=202)
    settle()
    assert sorted(map(Decimal, amounts(people.auditor.get(path)).values())) == [1, 100]
    source = next(each for each in steps.sources if each.rows == 2)
    assert "d3" in people.auditor.page(reverse("source-row", args=[line.filing, line.code, source.key, 1]))


def test_a_bad_row_counts_only_from_the_day_that_last_wrote_it(line):
    fault = BadRows(Name("warehouse", "feed"), [["d1"]], values={"amount": "0"}, where="amount = 7")
    assert measured(fault) == {(PERIOD, "L1"): (11108, 11101)}
    assert measured(BadRows(Name("warehouse", "feed"), [["d1"]], values={"amount": "0"}, where="amount = 10")) == {}


def test_a_change_to_the_daily_job_is_run_on_every_day(line, desk):
    change = desk.propose("book", BUILD.replace(" WHERE kind <> 'void'", " WHERE amount <> 100"), "v2")
    [impact] = desk.change(change)["impact"]
    # Its first build has no earlier state, and is left as it was.
    assert (Decimal(impact["before"]), Decimal(impact["after"])) == (11108, 11108 + 4 * 50 - 100)


def test_a_pack_is_proven_without_the_servers_records(line, people, tmp_path):
    assert Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path).verify("--prove").endswith(ALL_PROVEN)


def days_checked_on_tracing_again(line):
    request_work(TRACE_FILING, [line.filing])
    with pytest.MonkeyPatch.context() as patch:
        checked, request = set(), flow.request_work
        patch.setattr(flow, "request_work", lambda kind, keys: request(kind, keys) or checked.update(keys))
        settle()
    return {run.run_id for run in Run.objects.filter(pk__in=checked)} & set(DAYS)


def test_tracing_again_checks_one_approved_day_for_all_that_are_alike(line, desk):
    desk.baseline()
    assert days_checked_on_tracing_again(line) == {DAYS[0], PERIOD}


@pytest.mark.slow
def test_a_day_is_not_checked_in_place_of_those_with_another_approval(line, desk):
    desk.baseline()
    ScopedRun.objects.filter(run__run_id=PERIOD).update(proposal_id=None)
    assert days_checked_on_tracing_again(line) == {DAYS[0], DAYS[3], PERIOD}


def test_a_day_that_builds_on_a_later_one_breaks_the_line(bank):
    build_days(bank, [DAYS[0], DAYS[2], DAYS[1], PERIOD])
    line = bank.file("1108")
    assert (line["status"], bank.findings()) == ("broken", ["period_mismatch"])


NEW_ONLY = "SELECT * FROM book UNION ALL SELECT * FROM feed WHERE id NOT IN (SELECT id FROM book)"


def build_on(bank, book, *rows, sql=NEW_ONLY, also=()):
    """Runs a build on a table, whoever wrote that, with a feed of these amounts."""
    feed = bank.source("feed", rows=[(f"d{amount}", "a", "credit", amount) for amount in rows])
    return bank.sql("book", sql, book, feed, *also, tags={"row_key": "id"})


def unwritten(bank, name="book", rows=()):
    return bank.source(name, rows=rows, system_of_record=None, amount=None)


def reported(bank, book, value):
    bank.sql("report", "SELECT sum(amount) AS value FROM book", book)
    return bank.file(value)


@pytest.mark.slow
def test_a_first_build_may_start_from_an_empty_table_that_no_run_wrote(bank, people, tmp_path):
    start = unwritten(bank)
    bank.send(*bank.events(start.mention(snapshot=None), start, sql=NEW_ONLY, outcome="FAIL"))
    second = build_on(bank, build_on(bank, start))
    assert second.snapshot == start.snapshot  # which must not be taken for a loop
    line = reported(bank, build_on(bank, second, 7), "7")
    assert (line["status"], line.rows, bank.findings()) == ("proven", {("feed", "d7"): 7}, [])
    assert "Empty before its first build" in people.auditor.page(line.path)
    assert Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path).verify("--prove").endswith(ALL_PROVEN)


@pytest.mark.slow
@pytest.mark.parametrize("before", ["seen", "there"])
def test_a_build_on_a_table_that_has_had_rows_from_elsewhere_is_a_gap(bank, before):
    rows = [("old", "a", "credit", 0)]
    if before == "seen":
        bank.sql("copy", "FROM book", unwritten(bank, rows=rows))
    line = reported(bank, build_on(bank, unwritten(bank, rows=rows * (before == "there")), 7), "7")
    assert (line["status"], bank.findings()) == ("broken", ["no_producer"])


@pytest.mark.slow
def test_an_earlier_build_that_arrives_late_shows_that_the_table_was_emptied(bank):
    feed = bank.source("feed")
    late = bank.events(bank.upload(bank.compute("book", "FROM feed", feed)), feed, sql="FROM feed")
    line = reported(bank, build_on(bank, unwritten(bank), 7), "7")
    assert line["status"] == "proven"
    bank.send(*late)
    assert (line["status"], bank.findings()) == ("broken", ["no_producer"])


@pytest.mark.slow
def test_an_empty_condition_that_no_run_wrote_is_a_gap(bank):
    sql = f"{NEW_ONLY} AND id NOT IN (SELECT id FROM closed)"
    book = build_on(bank, unwritten(bank), 7, sql=sql, also=[unwritten(bank, "closed")])
    bank.sql("closed", "FROM feed", bank.source("feed"))
    line = reported(bank, book, "7")
    assert (line["status"], bank.findings()) == ("broken", ["no_producer"])


@pytest.mark.slow
def test_a_staged_feed_is_recorded_when_its_day_arrives(bank, monkeypatch):
    book, opened, open_hop = unwritten(bank), [], testers.open_hop
    for amount in (1, 10, 100):
        raw, in_scope = bank.source("raw", rows=[(amount, "a", "credit", amount)]), {"regulatory_scope": True}
        feed = bank.sql("feed", "FROM raw WHERE amount > 0", raw, tags=in_scope)
        book = bank.sql("book", NEW_ONLY, book, feed, tags=in_scope)
    bank.sql("report", "SELECT sum(amount) AS value FROM book", book)
    monkeypatch.setattr(
        testers,
        "open_hop",
        lambda trace, key, *rest: opened.append(trace.tables[key].name) or open_hop(trace, key, *rest),
    )
    line = bank.file("111")
    assert (line["status"], set(opened)) == ("proven", {"report"})
    assert line.rows == {("raw", str(amount)): amount for amount in (1, 10, 100)}


def test_seven_years_of_staged_days_are_traced_whole_in_few_queries(bank):
    def table(name, day):
        tags = {"system_of_record": True} if name == "raw" else None
        return dataset(name, snapshot=f"sha256:{digest_of(name, day)}", tags=tags)

    events, days = [], 2557
    for n in range(days):
        bank.parameters["reporting_date"] = str(date.fromisoformat(PERIOD) - timedelta(days=days - 1 - n))
        _, staged = bank.events(table("feed", n), sql="FROM raw")
        _, built = bank.events(table("book", n), sql=BUILD if n else "FROM feed")
        # One event for each run takes half as long to store.
        events += [staged | {"inputs": [table("raw", n)]}]
        events += [built | {"inputs": [table("feed", n), *[table("book", n - 1)] * (n > 0)]}]
    bank.send(*events)
    if connection.vendor == "postgresql":  # as autovacuum would have by then
        connection.cursor().execute("ANALYZE")
    filing = Filing.objects.get(pk=bank.file("1", dataset="book", column="amount", wait=False).filing)

    with CaptureQueriesContext(connection) as queries:
        whole, [lines] = trace_and_watch(filing)
        reusable_proofs(whole)
        trace = Document.objects.get(pk=Document.stored(lines.trace).pk).trace

    endings = Counter(each.ending for each in trace.tables.values())
    assert (endings, len(trace.run_pks)) == ({None: 2 * days, Ending.SYSTEM_OF_RECORD: days}, 2 * days)
    assert find_mismatches(trace, lines.proofs[0].line.cell_in(lines.root)) == []
    assert len(queries) < 200
