"""What a server that holds the key could say in a pack, and the journal does not."""

import json

import pytest

from tests.support import tables
from tests.support.bank import NET, settle
from tieout_client.packs import plans
from tieout_engine.backends.recorded import Tables

pytestmark = pytest.mark.one_database

LINE, FILING = "lines/1/line.json", "filing.json"
LESS = "SELECT (SELECT sum(amount) FROM entries) - (SELECT sum(amount) FROM fees) AS value"


def test_a_trace_has_to_be_what_its_runs_reported(bank, pack_of):
    staged = bank.sql("staged", "SELECT * FROM entries WHERE $entity = 'bank'", bank.source())
    bank.sql("report", NET.format("staged"), staged)
    pack = pack_of(bank.file("77.25"))
    (source, _), (middle, first), (last, second) = map(pack.table, ("entries", "staged", "report"))
    one, other, trace = first["hop"]["run_id"], second["hop"]["run_id"], ("trace", "tables")
    both = pack.filing["runs"][one]["entries"] + pack.filing["runs"][other]["entries"]

    for member, changes, message in [
        (LINE, {("cell", "hops", middle, "verdict", "status"): "recorded"}, "a part of it is not"),
        (LINE, {("cell", "hops"): {}}, "is not a pack's"),
        (LINE, {(*trace, source, "ending"): "gap"}, "its own record says otherwise"),
        (LINE, {(*trace, middle, "hop", "reads", 0, "table"): last}, "does not hold together"),
        (LINE, {(*trace, middle, "hop", "parameters", "entity"): "another"}, "the parameter entity"),
        (LINE, {(*trace, middle, "hop", "dialect"): "postgres"}, "has that SQL"),
        (LINE, {(*trace, middle, "reconciliation_pk"): 1}, "has no reconciliation"),
        (LINE, {(*trace, last, "snapshot"): first["snapshot"]}, "as its output"),
        (LINE, {(*trace, last, "name"): "other", (*trace, last, "other_names"): ["report"]}, "as its output"),
        (LINE, {("computed",): "77.251"}, "explain"),
        (FILING, {("runs", one, "entries"): both}, "is about something else"),
        (FILING, {("runs",): {}}, "lacks the run"),
        (FILING, {("lines",): pack.filing["lines"] * 2}, "a line twice"),
        (FILING, {("lines",): [], ("is_whole",): False}, "lacks some"),
    ]:
        assert message in pack.verify(content=pack.forged(pack.editing(member, changes)), expect=1)

    as_code = pack.forged(pack.editing(LINE, {(*trace, middle, "hop", "sql"): ""}))
    said = pack.verify("--replay", content=as_code)
    assert "1 runs whose events also name other snapshots or SQL" in said
    assert "1 of them partly on the server's word" in said


def test_signatures_and_adjustments_count_only_for_what_they_were_given_to(bank, desk, pack_of):
    bank.sql("report", NET.format("entries"), bank.source())
    line = bank.file("80.00")
    desk.baseline()
    desk.decide(adjustment := desk.adjust(line, "2.75"))
    draft = pack_of(line)
    [adjusted], number = json.loads(draft.members[LINE])["adjustments"], str(adjustment)
    for member, changes, message in [
        (LINE, {("adjustments", 0, "amount"): "2.751"}, "is not the one that was approved"),
        (LINE, {("adjustments", 0, "proposal_id"): 1}, "unapproved adjustment"),
        (LINE, {("adjustments",): [adjusted, adjusted]}, "an adjustment twice"),
        (FILING, {("proposals", number, "proposed"): draft.filing["entry"]}, "and lacks it"),
    ]:
        assert message in draft.verify(content=draft.forged(draft.editing(member, changes)), expect=1)
    withheld = {f"journal/{draft.filing['proposals'][number]['as_approved']}.json": None}
    assert "Not tested here: 1 approvals" in draft.verify(content=draft.forged(withheld))

    desk.sign(line)
    settle()
    other = pack_of(bank.file("80.00", entity="another"))
    entries, created = "journal/entries.jsonl", other.filing["entry"]
    # Built last, so that its checkpoint covers the other filing too.
    signed = pack_of(line, line.path)
    proof = bank.people.auditor.get(
        f"/journal/entries/{created}/proof?size={signed.members['checkpoint.txt'].split()[1].decode()}"
    )
    moved = signed.editing(FILING, {("entry",): created, ("entity",): "another"}) | {
        entries: signed.members[entries] + json.dumps(proof).encode(),
        f"journal/{created}.json": other.members[f"journal/{created}.json"],
    }
    assert "The signature as prepared is not" in signed.verify(content=signed.forged(moved), expect=1)


def test_a_plan_or_a_typed_copy_cannot_make_a_doctored_output_pass_unsaid(bank, pack_of):
    entries, fees = bank.source(), bank.source("fees", rows=[("f1", "a", "fee", "1.00")])
    backwards = "SELECT (SELECT sum(amount) FROM fees) - (SELECT sum(amount) FROM entries) AS value"
    report = bank.sql("report", LESS, entries, fees, really=backwards)
    pack = pack_of(bank.file("-1135.75"))
    key, table = pack.table("report")
    index = {read["table"]: number for number, read in enumerate(table["hop"]["reads"])}
    swapped = [[["entries"], index[pack.table("fees")[0]]], [["fees"], index[pack.table("entries")[0]]]]
    plan = {
        "translated": None,
        "tables": {"read": swapped, "changed": [], "created": [], "target": None},
        "columns": [0],
    }
    said = pack.verify("--replay", content=pack.forged(pack.editing(FILING, {("replays", key): plan})))
    assert "1 of them partly on the server's word" in said
    assert "the server says which dataset a name in the SQL is" in said

    copy = {("typed", key): pack.filing["snapshots"][report.snapshot]["member"]}
    assert "is not a CSV" in pack.verify("--replay", content=pack.forged(pack.editing(FILING, copy)), expect=1)


def test_a_typed_copy_that_rounds_or_renames_is_not_a_plain_reading(bank, pack_of):
    source = bank.source(columns="id VARCHAR, amount DECIMAL(9,2)", rows=[("e1", "1.25"), ("e2", "1.75")], suffix="csv")
    bank.sql("report", "SELECT sum(amount) AS value FROM entries", source)
    pack = pack_of(bank.file("3"))
    assert "Not tested" not in pack.verify("--replay")
    [member] = pack.filing["typed"].values()
    for columns in ("id, amount::DECIMAL(9,0) AS amount", "id AS other, amount"):
        copy = tables.from_query(bank.folder, "copy", f"SELECT {columns} FROM entries", [source])
        said = pack.verify("--replay", content=pack.forged({member: copy.path.read_bytes()}))
        assert "1 readings of a CSV that is not plain" in said
        assert "partly on the server's word" in said


def test_sql_cannot_redefine_what_compares_its_result_or_touch_a_file(bank, pack_of, tmp_path):
    bank.sql("report", "SELECT sum(amount) AS value FROM entries", bank.source(), dialect="postgres")
    pack, own = pack_of(bank.file("1136.75")), tmp_path / "own.csv"
    own.write_text("value\n1136.75\n")
    for sql, message in [
        ("CREATE MACRO read_parquet(p, hive_partitioning := 0) AS TABLE SELECT 1 AS value; SELECT 1", "defines a"),
        (f"FROM read_csv('{own}')", "could not be run again"),
        (f"COPY entries TO '{own}'; SELECT 1", "could not be run again"),
    ]:
        forged = pack.forged(pack.editing(FILING, {("replays", pack.table("report")[0], "translated"): sql}))
        said = pack.verify("--replay", content=forged, expect=1)
        assert message in said
        assert said.count("\n") == 1
    assert own.read_text() == "value\n1136.75\n"


def test_columns_go_by_name_and_a_table_that_was_read_cannot_start_empty():
    assert plans.lined_up(["debit", "credit"], ["CREDIT", "debit"]) == [1, 0]
    assert plans.lined_up(["sum(a)", "b"], ["total", "b"]) == [0, 1]
    assert plans.follows_names(Tables([(["t"], 0)], [["t"]], [], ["t"]), [{"db.t"}], {"db.t"})
    assert not plans.follows_names(Tables([], [["t"]], [], ["t"]), [{"db.t"}], {"db.t"})
