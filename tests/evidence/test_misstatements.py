"""What a server that holds the key could say in a pack, and the journal does not."""

import json

import pytest

from tests.evidence.packs import FILING, HEADER, LINE, ROWS
from tests.support.bank import NET, settle

pytestmark = pytest.mark.one_database


@pytest.mark.quick
def test_a_trace_has_to_be_what_its_runs_reported(bank, pack_of):
    staged = bank.sql("staged", "SELECT * FROM entries WHERE $entity = 'bank'", bank.source())
    bank.sql("report", NET.format("staged"), staged)
    pack = pack_of(bank.file("77.25"))
    (source, _), (middle, first), (last, second) = map(pack.table, ("entries", "staged", "report"))
    one, other, trace = first["hop"]["run_id"], second["hop"]["run_id"], ("trace", "tables")
    both = pack.filing["runs"][one]["entries"] + pack.filing["runs"][other]["entries"]

    for member, changes, message in [
        (LINE, {("cell", "hops", middle, "verdict", "status"): "recorded"}, "a part of it is not"),
        (LINE, {("cell", "hops"): {}}, "does not hold together"),
        (LINE, {("cell",): None}, "has no proof"),
        (LINE, {(*trace, source, "ending"): None}, "does not hold together"),
        (LINE, {(*trace, middle, "hop", "reads", 0, "table"): last}, "does not hold together"),
        (LINE, {(*trace, middle, "hop", "parameters", "entity"): "another"}, "the parameter entity"),
        (LINE, {(*trace, middle, "hop", "dialect"): "postgres"}, "has that SQL"),
        (LINE, {(*trace, middle, "reconciliation_pk"): 1}, "has no reconciliation"),
        (LINE, {(*trace, last, "snapshot"): first["snapshot"]}, "as its output"),
        (LINE, {(*trace, last, "name"): "other", (*trace, last, "other_names"): ["report"]}, "as its output"),
        (LINE, {("computed",): "77.251"}, "has another bridge"),
        (FILING, {("runs", one, "entries"): both}, "is about something else"),
        (FILING, {("runs",): {}}, "lacks the run"),
        (FILING, {("lines",): pack.filing["lines"] * 2}, "a line twice"),
        (FILING, {("lines",): [], ("is_whole",): False}, "lacks some"),
    ]:
        assert message in pack.verify(content=pack.forged(pack.editing(member, changes)), expect=1)

    as_code = pack.editing(LINE, {(*trace, middle, "hop", "sql"): ""})
    assert "1 runs whose events also name other snapshots or SQL" in pack.verify(content=pack.forged(as_code))
    assert "was not proven again" in pack.refusal_of(as_code)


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
    assert "is about another filing" in signed.verify(content=signed.forged(moved), expect=1)
    moved[entries] = b"".join(each for each in moved[entries].splitlines(keepends=True) if b"draft_revised" not in each)
    assert "The signature as prepared is not" in signed.verify(content=signed.forged(moved), expect=1)


def test_sql_in_a_pack_cannot_redefine_what_compares_its_result_or_touch_a_file(bank, pack_of, tmp_path):
    (own := tmp_path / "own.csv").write_text("value\n1.00\n")
    source = bank.source()
    for sql in [
        "CREATE MACRO read_parquet(p, hive_partitioning := 0) AS TABLE SELECT 1 AS value; SELECT 1",
        f"FROM read_csv('{own}')",
        f"COPY entries TO '{own}'; SELECT 1",
    ]:
        bank.sql("report", sql, source, really="SELECT 1.00 AS value")
        pack = pack_of(bank.file("1.00"))
        changes = pack.calling_proven({("cell", "answer"): "0" * 64, ("cell", "drift"): "1.00"})
        assert "It comes out" in pack.refusal_of(changes | {ROWS: HEADER})
    assert own.read_text() == "value\n1.00\n"
