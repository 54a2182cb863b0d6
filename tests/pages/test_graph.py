"""The lineage graph, read from the page and changed by following its links."""

from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from lineage_app.graph.models import Column, Dataset, Job
from reviews.filings.models import LaterProof, LineProof, Proof
from reviews.pages.lineage import filed
from reviews.pages.lineage.selection import MAX_NODES
from tests.support.bank import NET, SOME_ENTRIES, alter_trace, settle
from tests.support.events import dataset, event
from tests.support.sharing import shared


class Seen:
    def __init__(self, browser, address):
        reply = browser.get(address)
        assert reply.status_code == 200
        self.browser, self.path, self.text = browser, urlsplit(address).path, reply.text
        self.diagram = reply.context["graph"].diagram
        self.boxes = {box.title: box for box in self.diagram.boxes}
        assert self.diagram.width

    @property
    def edges(self):
        return {f"{e.start.title}>{e.end.title}" for e in self.diagram.edges if not e.is_between_rows}

    @property
    def column_edges(self):
        between = (e for e in self.diagram.edges if e.is_between_rows)
        return {
            f"{e.start.title}.{e.start_row.text}{'~' if 'dashed' in e.style else '>'}{e.end.title}.{e.end_row.text}"
            for e in between
        }

    @property
    def marks(self):
        return {title: box.status for title, box in self.boxes.items() if box.status}

    @property
    def lines(self):
        return [(row.text, row.badge) for box in self.diagram.boxes if box.is_last for row in box.rows]

    def follow(self, link):
        return Seen(self.browser, self.path + link.address)

    def press(self, title, side):
        return self.follow(next(each for each in self.boxes[title].handles if each.side == side))

    def row(self, title, text):
        return self.follow(next(each for each in self.boxes[title].rows if text in each.text))


@pytest.fixture
def graph(people):
    def around(name=None, query=""):
        record = name and (Dataset.objects.filter(name=name).first() or Job.objects.get(name=name))
        return Seen(people.auditor.browser, f"{record.get_absolute_url() if record else '/lineage'}?{query}")

    return around


def ran(job, reads, writes, day=1, sql=None):
    ports = [[each if isinstance(each, dict) else dataset(each) for each in side] for side in (reads, writes)]
    time = f"2026-10-{day:02}T12:00:00Z"
    return event("COMPLETE", job, f"{job}-{day}", time, inputs=ports[0], outputs=ports[1], sql=sql)


@pytest.fixture
def chain(bank):
    sql = "SELECT x, y FROM {} WHERE y > 0"
    bank.send(*(ran(a + b, a, b, sql=sql.format(a)) for a, b in zip("abcd", "bcde", strict=True)))


class TestWhatIsDrawn:
    def test_a_click_opens_a_branch_and_another_closes_it(self, chain, graph):
        first = graph("c")
        assert first.edges == {"b>bc", "bc>c", "c>cd", "cd>d"}
        opened = first.press("d", "down")
        assert opened.edges - first.edges == {"d>de", "de>e"}
        assert [box.title for box in opened.diagram.boxes] == ["b", "bc", "c", "cd", "d", "de", "e"]
        assert opened.press("c", "up").edges == {"c>cd", "cd>d", "d>de", "de>e"}
        assert len(graph("c", "graph-hops=2").boxes) == 9

    def test_a_job_says_what_it_reads(self, chain, graph):
        seen = graph("bc")
        assert f'reads <a href="{Dataset.objects.get(name="b").get_absolute_url()}">b</a>' in seen.text
        assert seen.edges == {"b>bc", "bc>c"}
        assert list(graph("bc", "graph-hops=2").boxes) == ["a", "ab", "b", "bc", "c", "cd", "d"]

    @pytest.mark.slow
    def test_it_opens_on_the_reports_or_else_on_the_newest_datasets(self, people, bank, graph):
        assert "No pipeline has sent any lineage" in people.auditor.browser.get("/lineage").text
        bank.send(ran("other", "a", "b"))
        assert graph().edges == {"a>other", "other>b"}
        bank.simple_line()
        assert graph().edges == {"staged>make_report", "make_report>report", "report>Form"}

    def test_as_of_a_day_it_has_that_days_inputs_and_jobs(self, bank, graph):
        bank.send(ran("load", "a", "c", 1), ran("load", "b", "c", 3), ran("late", "c", "d", 3))
        assert graph("c", "graph-as_of=2026-10-02").edges == {"a>load", "load>c"}
        assert graph("c").edges == {"b>load", "load>c", "c>late", "late>d"}
        assert graph("a").edges == graph("c", "graph-as_of=0001-01-01").edges == set()

    def test_a_retired_job_is_only_on_its_own_page(self, chain, graph):
        Job.objects.filter(name="cd").update(retired_at="2026-10-05T00:00:00Z")
        assert "cd" not in graph("c").boxes
        assert "cd" in graph("c", "graph-as_of=2026-10-04").boxes
        assert graph("cd").marks == {"cd": "Retired"}

    def test_cycles_and_other_names_are_drawn_once(self, bank, graph):
        table = dataset("t", also=["long_name"])
        bank.send(ran("grow", ["a", "t"], [table]), ran("back", ["long_name"], "a"))
        assert graph("a", "graph-hops=9").edges == {"a>grow", "t>grow", "grow>t", "t>back", "back>a"}
        assert graph("long_name").edges >= {"grow>long_name", "long_name>grow", "long_name>back"}

    def test_a_job_that_reads_its_own_output_comes_before_it(self, bank, graph):
        bank.send(ran("grow", "at", "t"))
        assert [box.title for box in graph("t").diagram.boxes] == ["a", "grow", "t"]

    def test_names_stay_text(self, bank, graph):
        name = '</svg><script>"]; x -> y'
        bank.send(ran(name + "j", [dataset(name, fields=[name])], "b"))
        seen = graph("b", f"graph-find=<script>&graph-chosen=d{Dataset.objects.get(name=name).pk}")
        assert "<script>" not in seen.row(name, "1 column").text

    @pytest.mark.parametrize(
        "query",
        [
            "graph-as_of=soon&graph-hops=0&graph-at=x&graph-chosen=d&graph-column=-1",
            f"graph-column={'9' * 30}&graph-at=d{'9' * 30}",
        ],
    )
    def test_a_bad_parameter_is_named_and_costs_only_itself(self, chain, graph, query):
        seen = graph("c", query)
        assert seen.text.count("was ignored") == query.count("=")
        assert seen.edges == graph("c", "graph-open=..d0-up-9.x&graph-chosen=j99&graph-column=999").edges

    def test_a_centre_that_does_not_exist_is_not_found(self, chain, people):
        assert people.auditor.browser.get("/lineage?graph-at=j999").status_code == 404

    def test_a_limited_auditor_is_refused_and_is_not_offered_it(self, chain, people):
        user = people.auditor.user
        type(user).objects.filter(pk=user.pk).update(entities=["bank"])
        assert people.auditor.browser.get("/lineage").status_code == 403
        assert 'href="/lineage"' not in people.auditor.browser.get("/").text


class TestManyReaders:
    @pytest.fixture(autouse=True)
    def readers(self, bank):
        shared(bank.simple_line)
        bank.send(*(ran(f"a_job_{n}", ["entries"], [f"copy_{n}"]) for n in range(500)))

    @pytest.mark.slow
    def test_it_shows_a_few_and_leads_to_every_other(self, graph):
        seen = graph("entries")
        assert len(seen.boxes) < 20
        assert {"make_staged", "a_job_4", "495 more readers"} <= seen.boxes.keys()
        assert "475 more readers" in seen.follow(seen.boxes["495 more readers"]).boxes
        assert "a_job_417>copy_417" in graph("entries", "graph-find=copy_417").edges
        table = seen.browser.get(f"{seen.path}?links-export=csv").getvalue().decode()
        assert table.count("entries,is read by,") == 501

        full = graph("entries", f"graph-open={seen.boxes['entries'].id}-down-9999")
        assert sum(box.icon in ("job", "dataset") for box in full.diagram.boxes) == MAX_NODES
        assert "draws at most" in full.text


@pytest.mark.slow
def test_its_queries_read_nothing_of_the_rest_of_the_bank(bank, graph):
    def rows_read():
        graph("staged")  # a process reads each new name once, to look for credentials, whichever page comes next
        with CaptureQueriesContext(connection) as captured:
            graph(None, f"graph-at=d{column.dataset_id}&graph-column={column.pk}&graph-as_of=2027-01-01")
        selects = [query["sql"] for query in captured if query["sql"].startswith("SELECT") and "graph_" in query["sql"]]
        with connection.cursor() as cursor:
            return [len(cursor.execute(sql).fetchall()) for sql in selects]

    bank.simple_line()
    column = Column.objects.get(dataset__name="staged", name="amount")
    alone = rows_read()
    bank.send(*(ran(f"j{n}", [f"a{n}"], [f"b{n}"], sql=f"SELECT x FROM a{n}") for n in range(30)))
    assert rows_read() == alone


class TestColumns:
    def test_open_datasets_show_the_values_that_flow_between_them(self, chain, graph):
        assert graph("c").row("c", "2 columns").row("b", "2 columns").column_edges == {"b.x>c.x", "b.y>c.y"}

    def test_a_chosen_column_is_followed_both_ways(self, chain, graph):
        seen = graph("c").row("c", "2 columns").row("c", "x")
        assert seen.column_edges == {"b.x>c.x", "b.y~c.x", "c.x>d.x"}
        assert seen.press("d", "down").column_edges - seen.column_edges == {"d.x>e.x"}
        page = Column.objects.get(dataset__name="c", name="x").get_absolute_url()
        assert Seen(seen.browser, page).column_edges == seen.column_edges

    def test_a_column_is_one_row_under_every_name_of_its_dataset(self, bank, graph):
        bank.send(
            ran("one", "a", [dataset("b", also=["other"], lineage={"x": "a.x"})]),
            ran("two", ["other"], [dataset("c", lineage={"x": "other.x"})]),
        )
        assert graph("b").row("b", "1 column").row("b", "x").column_edges == {"a.x>b.x", "b.x>c.x"}

    def test_only_the_lines_that_it_reaches_are_shown(self, bank, graph):
        shared(bank.simple_line)
        opened = graph("entries").row("entries", "4 columns")
        assert opened.row("entries", "amount").lines == [("Deposits", "proven")]
        assert opened.row("entries", "account").lines == []


class TestMarks:
    PROVEN = "Proven for 2026-09-30"

    def test_a_proven_line_marks_its_jobs_and_sources_and_nothing_beside_them(self, bank, graph):
        shared(bank.simple_line)
        bank.send(ran("beside", ["entries"], "x"))
        seen = graph("entries")
        assert seen.marks == {"entries": "Declared source", "make_staged": self.PROVEN}
        assert {title for title, box in seen.boxes.items() if "scoped" in box.styles} == {
            "entries",
            "make_staged",
            "staged",
        }
        assert seen.lines == [("Deposits", "proven")]
        assert [(e.start.title, e.style) for e in seen.diagram.edges if e.end.is_last] == [("staged", "is-dashed")]
        assert graph("x").lines == []

    def test_it_shows_where_a_line_is_broken(self, bank, graph):
        staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), really="SELECT * FROM entries LIMIT 3")
        bank.sql("report", NET.format("staged"), staged)
        bank.file("77.25")
        seen = graph("staged")
        assert (seen.marks["make_staged"], seen.lines) == ("Broken for 2026-09-30", [("Deposits", "broken")])

    def test_logic_that_has_changed_since_is_not_proven(self, bank, graph):
        shared(bank.simple_line)
        bank.clock += timedelta(days=9)
        bank.parameters["reporting_date"] = "2026-12-31"
        bank.sql("staged", "SELECT * FROM entries WHERE amount > 8", bank.source())
        assert graph("entries").marks["make_staged"] == "Changed since 2026-09-30"
        assert graph("entries", "graph-as_of=2026-10-02").marks["make_staged"] == self.PROVEN

    def test_a_job_with_an_output_on_no_trace_is_partly_proven(self, bank, graph):
        shared(bank.simple_line)
        bank.send(ran("make_staged", ["entries"], ["side"]) | {"eventTime": "2026-09-01T00:00:00Z"})
        assert graph("entries").marks["make_staged"] == "Partly proven for 2026-09-30"

    @pytest.mark.slow
    def test_a_reconciled_export_leads_back_to_its_original(self, bank, graph):
        export = bank.source(system_of_record=None, export_of="core")
        bank.sql("report", NET.format("entries"), export)
        core = bank.source("core", rows=SOME_ENTRIES[::-1])
        bank.send({"eventTime": str(bank.clock), "dataset": core.mention()})
        bank.reconcile(export.snapshot, core.snapshot)
        bank.file("77.25")
        assert graph("make_report", "graph-hops=2").edges >= {"core>entries", "entries>make_report"}
        seen = graph("core")
        assert (seen.marks["core"], seen.marks["entries"]) == ("Declared source", self.PROVEN)
        assert seen.lines == [("Deposits", "proven")]

        opened = seen.row("core", "4 columns")
        assert "core.kind>entries.kind" in opened.row("entries", "4 columns").column_edges
        followed = opened.row("core", "amount")
        assert followed.column_edges == {"core.amount>entries.amount", "entries.amount>report.value"}
        assert (followed.lines, opened.row("core", "account").lines) == ([("Deposits", "proven")], [])
        assert "core.amount>entries.amount" in followed.row("report", "value").column_edges

    def test_a_weaker_result_since_signing_wins(self, bank, graph):
        shared(bank.simple_line)
        signed = LineProof.objects.get()
        later = {each.name: getattr(signed, each.name) for each in Proof._meta.fields}
        LaterProof.objects.create(line=signed.line, **later | {"status": "pending", "cell_json": ""})
        seen = graph("staged")
        assert (set(seen.marks.values()), seen.lines) == ({"Pending for 2026-09-30"}, [("Deposits", "pending")])

    def test_a_signed_trace_can_name_a_dataset_that_is_gone(self, bank, graph):
        """A run log's nameless snapshot is a dataset only until an event names it."""
        shared(bank.simple_line)
        alter_trace(f'"dataset_pk":{Dataset.objects.get(name="entries").pk},', '"dataset_pk":999,')
        assert graph("make_staged", "graph-hops=2").marks.keys() == {"make_staged", "make_report"}
        assert graph("entries").row("entries", "4 columns").row("entries", "kind").marks == {"make_staged": self.PROVEN}

    @pytest.mark.slow
    def test_each_entity_has_its_lines_and_the_weakest_gives_the_mark(self, bank, graph, monkeypatch):
        shared(bank.simple_line)
        bank.parameters["entity"] = "other"
        staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), really="SELECT * FROM entries LIMIT 3")
        bank.sql("report", NET.format("staged"), staged)
        bank.file("77.25", entity="other")
        seen = graph("staged")
        lines = {box.note: box.rows[0].badge for box in seen.diagram.boxes if box.is_last}
        assert lines == {"2026-09-30 · bank": "proven", "2026-09-30 · other": "broken"}
        assert seen.marks["make_staged"] == "Broken for 2026-09-30"
        monkeypatch.setattr(filed, "MAX_FILINGS", 1)
        assert "1 more, of other reports or entities" in graph("staged").text

    @pytest.mark.slow
    def test_lines_that_do_not_fit_are_folded_and_the_weakest_is_not(self, bank, people, graph):
        shared(bank.simple_line)
        line = {"title": "Line", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
        lines = [line | {"code": f"L{n}", "number": str(n)} for n in range(14)]
        people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": lines})
        values = {each["code"]: "77.25" for each in lines} | {"L13": "1"}
        body = {"entity": "bank", "period": "2026-09-30", "rounding": "0.01", "values": values}
        people.preparer.api("POST", "/reports/form/filings", body)
        settle()
        seen = graph("report")
        assert seen.lines[-2:] == [("13 Line", "broken"), ("▸ 4 more lines", "")]
        assert sum(badge == "proven" for _, badge in seen.row("Form", "more").lines) == 13

    @pytest.mark.slow
    def test_only_the_filing_that_stands_is_shown_and_only_once_its_runs_had_ended(self, bank, graph):
        shared(bank.simple_line)
        bank.file("1.00")
        assert graph("report").lines == [("Deposits", "broken")]
        assert graph("report", "graph-as_of=2026-09-30").lines == []
