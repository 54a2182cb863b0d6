"""A topic, and a table that only grows, are linked by key, and their batches are folded into one hop."""

from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from lineage_app.core.work.models import Work
from lineage_app.graph.models import Run
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.graph.traces import Tracer
from lineage_app.ingest.tasks import graph_builds
from lineage_app.proofs.replays.models import Replay
from reviews.changes.tasks import run_approvals
from reviews.filings.models import FiledLine, Filing
from reviews.filings.tasks import line_proofs
from reviews.incidents.faults import BadRows, BadRun
from reviews.incidents.reach import logic, rows
from tests.evidence.packs import ALL_PROVEN, FILING, LINE, Downloaded
from tests.support import tables
from tests.support.bank import PERIOD, settle
from tests.support.streams import COLUMNS, ROWS, TAGS, TOTAL, Stream, total
from tieout_engine.names import Name

pytestmark = pytest.mark.one_database


@pytest.fixture
def stream(bank):
    return Stream(bank)


def source_rows(some, dataset="postings"):
    return {(dataset, str(key)): amount for key, amount, *_ in some}


def hops_of(line):
    return [(hop["job"]["name"], hop["run_count"]) for hop in line["hops"]]


def page_of(line, person, job=None):
    steps = FiledLine.objects.get(filing=line.filing).proof.steps.hops
    query = next((f"?step={step.key}" for step in steps if step.title == job), "")
    return person.browser.get(line.path + query).text


def proven_offline(bank, line):
    pack = Downloaded(bank.people.auditor, f"/filings/{line.filing}", bank.folder)
    assert pack.verify("--prove").endswith(ALL_PROVEN)
    return pack


@pytest.mark.quick
def test_batches_that_differ_are_proven_and_each_job_is_one_box(bank, stream):
    stream.send(ROWS[:5], ROWS[5:10], ROWS[10:])
    stream.consume(ROWS[:3])
    stream.consume(ROWS[3:6], outcome="FAIL")
    stream.consume(ROWS[2:7], stores=ROWS[3:7])
    last = stream.consume(ROWS[7:10])
    line = stream.report(ROWS[:10])

    assert (line["status"], line.rows) == ("proven", source_rows(ROWS[:10]))
    assert hops_of(line) == [("send", 3), ("consume", 3), ("make_report", 1)]
    assert [(each["dataset"]["name"], each["on_their_way"]) for each in line["links"]] == [("topic", 2), ("entries", 0)]
    assert (bank.findings(), Replay.objects.count()) == ([], 1)
    assert len(Filing.objects.get().run_ids()) == 7
    page = page_of(line, bank.people.auditor, "consume")
    assert ("were still on their way" in page, "3 runs" in page, "The runs of consume" in page) == (True, True, True)
    assert (last[0] in page, "consume-4" in page, "consume-5" in page) == (True, True, False)


def test_a_lost_message_is_named_only_to_those_who_may_see_rows(bank, stream, people):
    [sending] = stream.send(ROWS)
    stream.consume(ROWS[:6], ROWS[7:])
    line = stream.report(ROWS[:6] + ROWS[7:])

    assert (line["status"], "1 row of “topic” was lost" in line["reason"]) == ("broken", True)
    assert line["faulty_rows"] == [{"fault": "Lost", "run_id": sending, "key": {"id": "7"}}]
    assert people.engineer.get(line.path)["faulty_rows"] == []
    assert ["Rows at fault" in page_of(line, each) for each in (people.auditor, people.engineer)] == [True, False]
    assert "Rows at fault: Batches of topic" in page_of(line, people.auditor, "make_report")

    bank.send(
        *bank.events(
            {"namespace": "warehouse", "name": "copy"}, stream.table("postings", []).mention(tags={"pii": "id"})
        )
    )
    assert line["faulty_rows"][0]["key"] == {"id": "***"}


def test_a_message_that_is_stored_twice_is_named_once_by_each_hop_that_it_breaks(stream):
    stream.send(ROWS)
    _, again = stream.consume(ROWS[:6], ROWS[5:])
    line = stream.report(ROWS[:6] + ROWS[5:])
    named = [(each["fault"], each["run_id"], each["key"]["id"]) for each in line["faulty_rows"]]
    assert named == [("Stored twice", again, "6"), ("Written twice", None, "6")]
    assert line["links"][-1]["reason"].endswith("1 row of “entries” was written more than once.")


def test_a_filing_is_not_traced_again_for_the_lists_that_tracing_it_has_made(bank, stream, monkeypatch):
    traced, trace = [], line_proofs.trace_and_watch
    monkeypatch.setattr(line_proofs, "trace_and_watch", lambda filing: traced.append(filing) or trace(filing))
    stream.send(ROWS[:5], ROWS[5:])
    stream.consume(ROWS[:3], ROWS[3:])
    assert (stream.report(ROWS)["status"], len(traced)) == ("proven", 1)


def test_a_new_version_that_reads_a_column_more_and_a_message_again_is_proven(bank):
    stream = Stream(bank, "csv")
    wider, noted = f"{COLUMNS}, note VARCHAR", [(*row, "né" * (row[0] % 2)) for row in ROWS]
    stream.send(ROWS[:3], job="send_east")
    stream.send(ROWS[3:6], job="send_west")
    stream.consume(ROWS[:4])
    stream.run(
        "send_east", stream.table("postings", noted[6:], wider), stream.table("topic", noted[6:], wider), version="v2"
    )
    later = [(*row, None) for row in ROWS[3:6]] + noted[6:]
    stream.run("consume", stream.table("topic", later, wider), stream.table("entries", later[1:], wider), version="v2")
    line = stream.report([(*row, None) for row in ROWS[:4]] + later[1:], wider)

    assert (line["status"], line["reason"], line.rows) == ("proven", "", source_rows(ROWS))
    assert [job for job, _ in hops_of(line)].count("consume") == 2
    pack = proven_offline(bank, line)
    topics = {key: each["hop"] for key, each in pack.read(LINE)["trace"]["tables"].items() if each["name"] == "topic"}
    [link] = (key for key, hop in topics.items() if "link" in hop)
    reordered = pack.editing(LINE, {("trace", "tables", link, "hop", "link", "order"): [1, 0, 2]})
    assert "have the batches of topic in another order" in pack.refusal_of(reordered)


def test_a_topic_that_is_the_system_of_record_can_deliver_a_message_twice(bank):
    stream = Stream(bank, topic=TAGS["topic"] | {"system_of_record": True, "amount": "amount"})
    stream.consume(ROWS[:6])
    stream.consume(ROWS[4:], stores=ROWS[6:])
    line = stream.report(ROWS)
    assert (line["status"], line.rows) == ("proven", source_rows(ROWS, "topic"))
    proven_offline(bank, line)


@pytest.mark.parametrize(("condition", "status"), [("TRUE", "proven"), ("note IS NULL", "recorded")])
def test_a_consumer_may_begin_to_read_a_column_later_than_it_is_sent(stream, condition, status):
    wider, noted = f"{COLUMNS}, note VARCHAR", [(*row, "new") for row in ROWS]
    stream.run("send", stream.table("postings", noted, wider), stream.table("topic", noted, wider))
    unread = [(*row, None) for row in ROWS[:4]]
    stream.run("consume", stream.table("topic", ROWS[:4]), stream.table("entries", unread, wider))
    again, stored = stream.table("topic", noted[3:], wider), stream.table("entries", noted[4:], wider)
    stream.run("consume", again, stored, version="v2")
    line = stream.report(unread + noted[4:], wider, f"{TOTAL} WHERE {condition} OR id > 4")
    assert (line["status"], "depends on “note”" in line["reason"]) == (status, status == "recorded")


def test_two_postings_with_one_key_are_not_one_that_came_again(stream):
    legs = [(*row, "cash") for row in ROWS] + [(*ROWS[0], "fees")]
    stream.run("send", stream.table("postings", legs, f"{COLUMNS}, account VARCHAR"), stream.table("topic", ROWS))
    stream.consume(ROWS)
    line = stream.report(ROWS)
    assert (line["status"], "1 key in more than one row" in line["reason"]) == ("recorded", True)


@pytest.mark.parametrize(("second", "status"), [(ROWS[6:], "proven"), (ROWS[4:], "recorded"), (ROWS[:6], "recorded")])
def test_sql_that_drops_the_key_cannot_count_a_message_of_a_source_twice(bank, second, status):
    stream = Stream(bank, topic=TAGS["topic"] | {"system_of_record": True, "amount": "amount"})
    sums = [(1, total(ROWS[:6])), (2, total(second))]
    for batch, row in zip((ROWS[:6], second), sums, strict=True):
        sql = f"SELECT {row[0]} AS id, CAST(sum(amount) AS DECIMAL(18,2)) AS amount FROM topic"
        stream.consume(batch, stores=[row], sql=sql)
    line = stream.report(sums)
    assert (line["status"], "was read more than once" in line["reason"]) == (status, status == "recorded")


@pytest.mark.parametrize(("staged_for", "findings"), [(PERIOD, []), ("2026-06-30", ["period_mismatch"])])
def test_a_loader_that_names_its_period_needs_that_periods_file(bank, staged_for, findings):
    stream = Stream(bank, staged={"row_key": "id"})
    for batch, *days in ((ROWS[:6], "2026-09-29", "2026-09-29"), (ROWS[6:], staged_for, PERIOD)):
        staged, (staging, loading) = stream.table("staged", batch), ({"reporting_date": day} for day in days)
        stream.run("stage", stream.table("postings", batch), staged, parameters=staging)
        stream.run("load", staged, stream.table("entries", batch), parameters=loading)
    assert (stream.report(ROWS)["status"], bank.findings()) == ("broken" if findings else "proven", findings)


def test_the_verifier_counts_the_rows_on_their_way(bank, stream):
    stream.send(ROWS[:8], ROWS[8:])
    stream.consume(ROWS[:8])
    pack = proven_offline(bank, stream.report(ROWS[:8]))
    [link] = (key for key, hop in pack.read(LINE)["cell"]["hops"].items() if hop.get("on_their_way"))
    hidden = pack.editing(LINE, {("cell", "hops", link, "on_their_way"): 0})
    assert "4 rows on their way, and the pack says 0" in pack.refusal_of(hidden)
    borrowing = pack.editing(LINE, {("trace", "tables", link, "hop", "fingerprint"): "of a job with declarations"})
    assert "do not hold together" in pack.verify(content=pack.forged(borrowing), expect=1)


def test_the_verifier_says_where_one_batch_stands_for_a_table_that_only_grows(bank, stream, monkeypatch):
    monkeypatch.setattr(Tracer, "is_linked", lambda tracer, read: False)
    stream.send(ROWS[:6], ROWS[6:])
    stream.consume(ROWS[6:])
    pack = proven_offline(bank, stream.report(ROWS[6:]))
    assert "that the one batch which was read is all of it" in pack.verify("--prove")


def test_a_producer_that_names_no_input_proves_nothing(stream):
    stream.run("send", None, stream.table("topic", ROWS))
    stream.consume(ROWS[:6], ROWS[6:])
    line = stream.report(ROWS)
    assert (line["status"], "names no inputs" in line["reason"]) == ("recorded", True)


def test_the_rows_of_a_failed_producer_were_written_by_no_batch(stream):
    stream.send(ROWS[:11])
    stream.send(ROWS[11:], outcome="FAIL")
    stream.consume(ROWS)
    line = stream.report(ROWS)
    assert (line["status"], [each["fault"] for each in line["faulty_rows"]]) == ("broken", ["Invented"])


def test_a_batch_that_is_uploaded_late_completes_the_line(bank, stream):
    late = tables.from_rows(bank.folder, "entries", COLUMNS, ROWS[5:], tags=TAGS["entries"])
    stream.send(ROWS)
    stream.consume(ROWS[:5])
    stream.run("consume", late.mention() | {"name": "topic"}, late)
    line = stream.report(ROWS)
    assert (line["status"], set(bank.findings())) == ("recorded", {"snapshot_missing"})
    bank.upload(late)
    settle()
    assert (line["status"], bank.findings()) == ("proven", [])


def test_a_consumer_with_sql_keeps_a_hop_for_each_run_and_cannot_skip_a_message(bank, stream):
    sql, kept = "SELECT * FROM topic WHERE id <> 3", [row for row in ROWS if row[0] != 3]
    stream.send(ROWS[:6], ROWS[6:])
    stream.consume(ROWS[:4], stores=kept[:3], sql=sql)
    stream.consume(ROWS[8:], sql=sql)
    line = stream.report(kept[:3] + ROWS[8:])
    assert [each["key"]["id"] for each in line["faulty_rows"]] == ["5", "6", "7", "8"]

    stream.consume(ROWS[4:8], sql=sql)
    line = stream.report(kept)
    assert (line["status"], line.rows) == ("proven", source_rows(kept))
    assert hops_of(line) == [("send", 2), *[("consume", 1)] * 3, ("make_report", 1)]
    proven_offline(bank, line)


def test_a_producer_of_staged_files_is_followed_to_what_staged_them(bank):
    stream = Stream(bank, staged={"row_key": "id"})
    for batch in (ROWS[:6], ROWS[6:]):
        stream.run("stage", stream.table("postings", batch), staged := stream.table("staged", batch))
        stream.run("send", staged, stream.table("topic", batch))
    stream.consume(ROWS)
    line = stream.report(ROWS)
    assert (line["status"], line.rows, hops_of(line)[0]) == ("proven", source_rows(ROWS), ("stage", 2))


def test_a_batch_for_another_entity_is_a_mismatch(bank, stream):
    stream.send(ROWS[:6])
    stream.send(ROWS[6:], job="send_abroad", parameters={"entity": "branch"})
    stream.consume(ROWS)
    assert (stream.report(ROWS)["status"], bank.findings()) == ("broken", ["period_mismatch"])


def test_a_failed_test_of_an_early_batch_is_a_finding_of_the_filing(bank, stream):
    failed = {"dataQualityAssertions": {"assertions": [{"assertion": "not_null", "success": False}]}}
    stream.send(ROWS)
    tested = stream.table("topic", ROWS[:6]).mention() | {"inputFacets": failed}
    stream.run("consume", tested, stream.table("entries", ROWS[:6]))
    stream.consume(ROWS[6:])
    line = stream.report(ROWS)
    assert (hops_of(line)[1], bank.findings()) == (("consume", 2), ["quality_failed"])


def test_later_batches_leave_a_signed_filing_alone_and_are_approved_by_set(bank, stream, desk, monkeypatch):
    stream.send(ROWS[:6])
    stream.consume(ROWS[:2], ROWS[2:6])
    line = stream.report(ROWS[:6])
    assert desk.blockers(line)
    desk.baseline()
    assert all(hop["approval"] for hop in line["hops"])
    desk.sign(line)

    traced, checked = [], []
    monkeypatch.setattr(line_proofs, "update_proofs", lambda filing, *rest: traced.append(filing))
    monkeypatch.setattr(run_approvals, "journal_approval", lambda scoped, _: checked.append(scoped))
    bank.clock = max(bank.clock, timezone.now()) + timedelta(hours=1)
    later = stream.send(*([row] for row in ROWS[6:]))
    bank.people.engineer.api("POST", "/lineage/batch", stream.events, expect=204)
    graph_builds.build_graph()
    settle()
    assert (traced, len(checked), Work.objects.count()) == ([], 1, 0)
    assert Run.objects.filter(run_id__in=later).exclude(scoped__proposal_id=None).count() == 6


def test_a_folded_hop_is_approved_only_if_each_of_its_runs_is(bank, stream, desk):
    stream.send(ROWS[:6])
    first, _ = stream.consume(ROWS[:2], ROWS[2:6])
    line = stream.report(ROWS[:6])
    desk.baseline()
    ScopedRun.objects.filter(run__run_id=first).update(proposal_id=None)
    steps = FiledLine.objects.get(filing=line.filing).proof.steps.with_approvals()
    assert [step.hop.job for step in steps.hops if step.table.run and not step.approval] == ["consume"]


def test_making_a_table_append_only_needs_approval(bank, desk):
    stream = Stream(bank, topic={"row_key": "id"}, entries={"row_key": "id"})
    stream.send(ROWS)
    stream.consume(ROWS)
    stream.report(ROWS)
    desk.baseline()
    bank.sql("other", "SELECT 1 AS value FROM entries", Stream(bank).table("entries", ROWS))
    [finding] = desk.open_findings("unexpected_source")
    assert "has gained the tag append_only" in finding["message"]


def test_an_incident_is_measured_through_the_stream(bank, stream, people):
    first, _ = stream.send(ROWS[:6], ROWS[6:])
    stream.consume(ROWS[:4])
    stream.consume(ROWS[2:6], stores=ROWS[4:6], version="v2")
    stream.report(ROWS[:6])
    filing = Filing.objects.get()

    def line_under(fault):
        [found] = (rows.measure if isinstance(fault, BadRows) else logic.measure)(fault, filing).lines
        return found

    keys = [["3"], ["9"]]  # the second is still on its way
    assert line_under(BadRows(Name("warehouse", "postings"), keys=keys)).after == total(ROWS[:6]) - ROWS[2][1]
    rerun = BadRows(Name("warehouse", "postings"), keys=keys, values={"amount": "1.00"})
    assert line_under(rerun).after == total(ROWS[:6]) - ROWS[2][1] + 1
    fault = BadRun(Run.objects.get(run_id=first).pk)
    assert (logic.filings_reached(fault), line_under(fault).after) == ([filing], None)

    bank.clock += timedelta(days=1)
    right = [(1, Decimal(7)), *ROWS[1:5]]
    [again] = stream.send(right)
    stream.flush()
    assert line_under(BadRun(fault.run_pk, Run.objects.get(run_id=again).pk)).after == total(right)


def test_the_next_quarter_can_be_examined_at_every_hop(bank, stream, desk, people):
    stream.send(ROWS[:3], ROWS[3:6])
    stream.consume(ROWS[:4], ROWS[4:6])
    bank.parameters["reporting_date"] = "2026-06-30"
    stream.report(ROWS[:6], period="2026-06-30")
    bank.clock, bank.parameters["reporting_date"] = bank.clock + timedelta(days=1), PERIOD
    stream.send(ROWS[6:])
    stream.consume(ROWS[5:], stores=ROWS[6:])
    line = stream.report(ROWS, sql=f"{TOTAL} WHERE id > 0")

    def studied(path):
        people.auditor.browser.get(path)
        settle()
        return people.auditor.page(path)

    for step in FiledLine.objects.get(filing=line.filing).proof.steps.hops[:-1]:
        assert f"{total(ROWS):,.2f}" in studied(f"{line.path}/lists/hop-{step.key}"), step.title
    movement = studied(f"{line.path}/movement")
    assert (f"{total(ROWS[6:]):,.2f}" in movement, "cannot be" in movement) == (True, False)
    assert "postings" in people.auditor.page("/data-elements")
    assert "consume" in people.auditor.page(f"/filings/{line.filing}/versions")

    [moved] = desk.change(desk.propose("report", f"{TOTAL} WHERE id > 1", "v2"))["impact"]
    assert Decimal(moved["after"]) == total(ROWS[1:])


def test_two_consumers_divide_a_topic_and_their_tables_are_combined(bank):
    stream, halves = Stream(bank, east=TAGS["entries"], west=TAGS["entries"]), {"east": ROWS[::2], "west": ROWS[1::2]}
    stream.send(ROWS[:6], ROWS[6:])
    for name, half in halves.items():
        for batch in (half[:2], half[2:]):
            stream.run(f"fill_{name}", stream.table("topic", batch), stream.table(name, batch))
    stream.flush()
    sql = "SELECT sum(amount) AS value FROM (FROM east UNION ALL FROM west)"
    bank.sql("report", sql, *(stream.table(*each) for each in halves.items()))
    line = bank.file(total(ROWS))
    assert (line["status"], line.rows, bank.findings()) == ("proven", source_rows(ROWS), [])
    proven_offline(bank, line)


def test_two_consumers_divide_a_topic_and_write_one_table(stream):
    stream.send(ROWS[:6], ROWS[6:])
    stream.consume(ROWS[:6:2], ROWS[6::2], job="consume_east")
    stream.consume(ROWS[1::2], parameters={"partition": "1"})
    line = stream.report(ROWS)
    assert (line["status"], line.rows) == ("proven", source_rows(ROWS))


def test_a_daily_build_reads_only_its_own_days_messages(bank, stream):
    state, tags = [], {"row_key": "id", "amount": "amount"}
    for start in range(0, 12, 3):
        stream.send(ROWS[start : start + 3])
        stream.flush()
        sql = "SELECT * FROM topic" + (" UNION ALL SELECT * FROM ledger" if state else "")
        state = [bank.sql("ledger", sql, stream.table("topic", ROWS[start : start + 3]), *state, tags=tags)]
        bank.clock += timedelta(minutes=10 * (start % 2))
    bank.sql("report", "SELECT sum(amount) AS value FROM ledger", *state)
    line = bank.file(total(ROWS))
    assert (line["status"], line.rows, bank.findings()) == ("proven", source_rows(ROWS), [])
    assert "on their way" not in page_of(line, bank.people.auditor)
    proven_offline(bank, line)


def test_the_verifier_notices_a_batch_that_was_left_out_or_added(bank, stream):
    stream.send(ROWS[:4], ROWS[4:8])
    [unread] = stream.send(ROWS[8:], job="send_west")
    stream.consume(ROWS[:8])
    bank.clock += timedelta(minutes=1)
    pack = proven_offline(bank, stream.report(ROWS[:8]))
    assert "that no other run wrote a batch of it" in pack.verify("--prove")
    signed = pack.read(LINE)
    trace = signed["trace"]["tables"]
    [sent, west] = (key for key, each in trace.items() if each["name"] == "topic" and "runs" in each["hop"])
    [link] = (key for key, each in trace.items() if each["name"] == "topic" and "link" in each["hop"])

    def refusal(changes):
        return pack.verify("--prove", content=pack.forged(changes), expect=1)

    def editing(key, path, value):
        return pack.editing(LINE, {("trace", "tables", key, *path): value})

    runs = trace[sent]["hop"]["runs"]
    assert "has a batch of topic twice" in refusal(editing(sent, ("hop", "runs"), [runs[1], runs[1]]))
    swapped = {("trace", "tables", sent, "hop", "runs", 0): (west_run := trace[west]["hop"]["runs"][0])}
    swapped |= {
        ("trace", "tables", west, "hop", "runs", 0): runs[0],
        ("trace", "tables", west, "hop", "run_id"): runs[0][1],
    }
    assert (west_run[1], "name other batches of postings" in refusal(pack.editing(LINE, swapped))) == (unread, True)

    # Without the last batch, and without what it read, the trace holds together.
    [source] = (key for key, each in trace.items() if each["name"] == "postings")
    del trace[west], signed["cell"]["hops"][west], signed["cell"]["hops"][link]["on_their_way"]
    trace[source] |= {"snapshot": trace[sent]["snapshot"], "batches": 2}
    trace[link]["hop"] |= {"reads": trace[link]["hop"]["reads"][:1], "link": {"order": [0, 0]}}
    forged = pack.editing(LINE, {("trace",): signed["trace"], ("cell",): signed["cell"]})
    forged |= pack.editing(FILING, {("sources", "1", "snapshot"): trace[sent]["snapshot"]})
    assert f"The run {unread} wrote a batch of topic, which the trace leaves out." in refusal(forged)
