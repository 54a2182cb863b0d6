"""What changes no rows replays nothing."""

import pytest

from lineage_app.core.work.actions import request_work
from lineage_app.core.work.models import Work
from lineage_app.core.work.tasks import do_due_work
from lineage_app.proofs.items.actions import SUMMARISE
from lineage_app.proofs.items.models import Pipeline
from lineage_app.proofs.replays.models import Replay
from lineage_app.snapshots import store
from reviews.filings.models import LineProof, TracedFile
from tests.evidence.test_item_records import filtered_in_code
from tests.examination.looking import key_of
from tests.support.bank import NET, NET_ROWS, settle
from tests.support.desk import named
from tests.support.sharing import shared
from tieout_engine.backends.base import LimitReached
from tieout_engine.hops.items import ItemHop
from tieout_engine.hops.keys import KeyedHop
from tieout_engine.hops.sql import SqlHop
from tieout_engine.verdicts import Fault, HopProof, Status, Unproven, Verdict


def test_confirming_a_source_and_revoking_that_replay_nothing(bank, desk, people, engine_is_off):
    bank.sql("report", NET.format("entries"), bank.source(system_of_record=None))
    line = bank.file("77.25")
    assert line["status"] == "recorded"
    engine_is_off()
    body = {"dataset": named("entries")[0], "reason": "It is the ledger."}
    desk.decide(correction := people.preparer.api("POST", "/mends/system-of-record", body).json()["id"])
    assert (line["status"], line.rows) == ("proven", NET_ROWS)
    assert "approved by risk_officer" in line["sources"][0]["declared_by"]
    desk.decide(correction, "revoke")
    assert line["status"] == "recorded"


@pytest.mark.slow
def test_a_replacing_draft_and_its_adjustment_reuse_the_proof_and_keep_its_files(bank, desk, engine_is_off):
    bank.simple_line()
    engine_is_off()
    line = bank.file("80.25")
    assert (line["status"], line.rows) == ("broken", NET_ROWS)
    desk.decide(desk.adjust(line, "3.00"))
    assert line["status"] == "proven"
    [rows] = LineProof.objects.last().cell.files
    assert TracedFile.objects.filter(name=rows).count() == 2


def test_a_proof_whose_file_of_rows_is_lost_is_not_reused(bank):
    shared(bank.simple_line)
    store.remove_derived(*LineProof.objects.get().cell.files)
    assert bank.file("77.25").rows == NET_ROWS


@pytest.mark.slow
def test_a_hop_is_tested_once_for_the_same_evidence_unless_a_replay_is_asked_for(bank, people, replayed):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source())
    bank.sql("report", NET.format("staged"), staged)
    bank.file("77.25")
    bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
    line = bank.file("1136.75")
    assert (line["status"], sorted(replayed)) == ("proven", ["make_report", "make_report", "make_staged"])
    assert line["hops"][0]["checks"].keys() == line["hops"][1]["checks"].keys()

    replayed.clear()
    people.auditor.api("POST", f"/filings/{line.filing}/replays")
    settle()
    assert (line["status"], sorted(replayed)) == ("proven", ["make_report", "make_staged"])


@pytest.mark.parametrize("amount", ["amount", "amount * rate", "round(amount / rate, 2)"])
def test_a_tie_that_an_earlier_replay_found_still_costs_the_line_its_proof(bank, amount):
    columns = "id INT, day INT, amount DECIMAL(18,2), rate DECIMAL(9,4)"
    source = bank.source(columns=columns, rows=[(1, 7, "50.00", 1), (2, 7, "50.00", 1)])
    first = f"SELECT 'a' AS code, 1 AS n, {amount} AS value FROM entries QUALIFY row_number() OVER (ORDER BY day) = 1"
    bank.sql("report", first, source)
    bank.define()
    settle()
    assert "tie" in bank.file("50.00")["reason"]


def test_what_was_assumed_for_one_line_is_not_kept_with_the_hops_replay(bank):
    source = bank.source(columns="id INT, amount DECIMAL(18,2)", rows=[(1, "25.00"), (2, "25.00"), (3, "5.00")])
    bank.sql("report", "SELECT max(amount) AS largest, sum(amount) AS value FROM entries", source)
    assert bank.file("25.00", column="largest")["assumptions"]
    line = bank.file("55.00")
    assert (line["status"], line["assumptions"]) == ("proven", [])


@pytest.mark.slow
def test_confirming_a_source_keeps_an_open_changes_impact_and_a_hops_rows(bank, desk, people, engine_is_off):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(system_of_record=None))
    bank.sql("report", NET.format("staged"), staged)
    line = bank.file("77.25")
    change = desk.propose("report", "SELECT sum(amount) AS value FROM staged")
    rows = f"{line.path}/lists/hop-{key_of(line, 'staged')}"
    people.auditor.api("GET", rows, expect=202)
    settle()
    before = desk.change(change), people.auditor.get(rows)
    engine_is_off()
    body = {"dataset": named("entries")[0], "reason": "It is the ledger."}
    desk.decide(people.preparer.api("POST", "/mends/system-of-record", body).json()["id"])
    assert (line["status"], (desk.change(change), people.auditor.get(rows))) == ("proven", before)


def in_failing_sql(bank):
    bank.sql("report", NET.format("entries"), bank.source(), really="SELECT 77.25 + 1 AS value")
    return {"value": "78.25"}, "broken"


def by_key(bank):
    bank.code(
        "report",
        "SELECT * REPLACE (upper(kind) AS kind) FROM entries",
        bank.source(),
        lineage={"id": "entries.id", "amount": "entries.amount"},
    )
    return {"value": "100.00", "column": "amount", "where": {"id": "e1"}}, "proven"


def by_item_records(bank):
    filtered_in_code(bank)
    return {"value": "137.75"}, "proven"


@pytest.mark.parametrize("build", [in_failing_sql, by_key, by_item_records])
def test_no_kind_of_hop_is_tested_again_when_its_rows_are_followed_again(bank, monkeypatch, build):
    options, status = build(bank)
    first = bank.file(**options)
    before = first["status"], first["reason"], first["hops"], status == "proven" and first.rows
    # Without a proof to take over, the next draft has to follow its own rows.
    monkeypatch.setattr("reviews.filings.reuse.earlier_proofs", lambda filing, digests: {})
    for kind in (SqlHop, KeyedHop, ItemHop):
        monkeypatch.delattr(kind, "test")
    line = bank.file(**options)
    assert (line["status"], line["reason"], line["hops"], status == "proven" and line.rows) == before
    assert line["status"] == status


@pytest.mark.slow
def test_a_replay_that_reached_no_check_does_not_stand_for_the_hop(bank, monkeypatch):
    with monkeypatch.context() as failing:
        failing.delattr(SqlHop, "__init__")
        assert bank.simple_line()["status"] == "recorded"
    assert Replay.objects.filter(status=Status.RECORDED).exists()
    monkeypatch.setattr("reviews.filings.reuse.earlier_proofs", lambda filing, digests: {})
    assert bank.file("77.25")["status"] == "proven"


def run_out_of_time(*arguments):
    raise LimitReached("It ran out of time.")


@pytest.mark.slow
def test_a_limit_on_reading_item_records_is_no_mismatch_and_is_not_kept(bank, monkeypatch):
    with monkeypatch.context() as busy:
        busy.setattr("tieout_engine.hops.items.Routes", run_out_of_time)
        line = filtered_in_code(bank)
    assert (line["status"], "ran out of time" in line["reason"]) == ("recorded", True), line["reason"]
    assert bank.file("137.75")["status"] == "proven"


@pytest.mark.slow
def test_a_limit_on_counting_item_records_fails_the_work_and_casts_no_doubt_on_them(bank, monkeypatch):
    line = filtered_in_code(bank)
    monkeypatch.setattr("lineage_app.proofs.items.tasks._count", run_out_of_time)
    request_work(SUMMARISE, [Pipeline.objects.get().pk])
    do_due_work()
    assert (Work.objects.get(kind=SUMMARISE).failures, Pipeline.objects.get().doubt) == (1, "")
    assert line["status"] == "proven"


def test_a_filing_alone_overturns_no_replay(bank, monkeypatch):
    shared(bank.simple_line)
    monkeypatch.setattr("reviews.filings.reuse.earlier_proofs", lambda filing, digests: {})
    # The runs' own replays still pass, and the filing's, on other evidence, fail.
    monkeypatch.setattr("lineage_app.proofs.replays.queries.evidence_digest", lambda trace, key, stamp_of: key)
    failed = HopProof(Verdict(Status.RECORDED, "It failed."))
    monkeypatch.setattr("tieout_engine.walk.hop_step.run_checks", lambda hop, space: failed)
    assert bank.file("77.25")["status"] == "recorded"
    assert set(Replay.objects.values_list("status", "overturns")) == {(Status.PROVEN, False)}


@pytest.mark.slow
def test_a_key_and_a_money_column_name_the_rows_and_test_no_sql_again(bank, desk, people, replayed):
    bank.sql("report", NET.format("entries"), bank.source(system_of_record=None, row_key=None, amount=None))
    line = bank.file("77.25")
    body = {"sources": [named("entries")[0] | {"key": ["id"], "amounts": ["amount"]}], "reason": "It is the ledger."}
    desk.decide(people.preparer.api("POST", "/mends/sources", body).json()["id"])
    assert (line["status"], line.rows, replayed) == ("proven", NET_ROWS, ["make_report"])


@pytest.mark.slow
def test_a_hops_rows_and_a_changes_impact_test_no_recorded_hop_again(bank, desk, people, replayed):
    line = bank.simple_line()
    desk.baseline()
    replayed.clear()
    people.auditor.api("GET", f"{line.path}/lists/hop-{key_of(line, 'staged')}", expect=202)
    settle()
    assert replayed == []
    desk.propose("report", "SELECT sum(amount) AS value FROM staged")
    assert set(replayed) == {"make_report"}


@pytest.mark.slow
def test_a_limit_that_a_period_mismatch_hid_is_not_kept(bank, desk, people, monkeypatch):
    def stop(hop, space):
        raise Unproven("It ran out of time.", fault=Fault.LIMIT)

    with monkeypatch.context() as busy:
        busy.setattr(SqlHop, "test", stop)
        bank.sql("staged", "FROM entries", source := bank.source(), parameters={"reporting_date": "2026-06-30"})
        staged = bank.compute("staged", "FROM entries", source)
        bank.code("report", "FROM staged", staged, tags={"row_key": "id"})
        line = bank.file("100.00", column="amount", where={"id": "e1"})
    [offer] = line["declarable"]
    desk.decide(people.engineer.api("POST", "/declarations", offer | {"reason": "Meant."}).json()["id"])
    assert line["status"] == "proven"


@pytest.mark.slow
def test_a_run_that_fails_only_as_it_describes_its_input_overturns_its_replay_once(bank):
    staged = bank.code("staged", "FROM entries", bank.source(), tags={"row_key": "id"}, suffix="csv")
    report = bank.upload(bank.compute("report", NET.format("staged"), staged))
    as_dates = staged.mention(fields=dict.fromkeys(staged.fields, "DATE"))
    bank.send(*bank.events(report, as_dates, sql=NET.format("staged")))
    line = bank.file("77.25")
    replays = Replay.objects.filter(output="report").order_by("pk")
    assert list(replays.values_list("status", "overturns"))[-2:] == [(Status.PROVEN, False), (Status.RECORDED, True)]
    assert (replays.filter(overturns=True).count(), line["status"]) == (1, "proven")
