"""A hop without SQL is crossed by its key."""

import pytest

from tests.support.bank import NET, NET_ROWS

pytestmark = pytest.mark.one_database

LINEAGE = {"ref": "entries.id", "account": "entries.account", "kind": "entries.kind", "amount": "entries.amount"}
CARRY = "SELECT id AS ref, account, kind, amount FROM entries"


def through_code(bank, does, *, lineage=LINEAGE, tags=None, source=None, value="77.25", **options):
    tags = {"row_key": "ref"} if tags is None else tags
    consumed = bank.code("consumed", does, source or bank.source(), lineage=lineage, tags=tags, **options)
    bank.sql("report", NET.format("consumed"), consumed)
    return bank.file(value)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_renamed_and_reordered_rows_are_followed_by_key(bank, suffix):
    line = through_code(bank, f"{CARRY} ORDER BY id DESC", suffix=suffix)
    assert (line["status"], line.rows) == ("proven", NET_ROWS)
    assert line["hops"][0]["checks"] == {"keys": True, "members": True, "sum": True}


def test_the_key_can_be_tagged_on_the_input_alone(bank):
    assert through_code(bank, CARRY, tags={})["status"] == "proven"


@pytest.mark.quick
def test_a_plain_copy_needs_no_column_lineage(bank):
    line = through_code(bank, "FROM entries ORDER BY id DESC", lineage=None, tags={})
    assert (line["status"], line.rows) == ("proven", NET_ROWS)


@pytest.mark.parametrize(
    ("does", "reason"),
    [
        (f"{CARRY} WHERE id <> 'e4'", "lacks 1 row"),
        (f"{CARRY} UNION ALL SELECT 'e5', 'b', 'void', 1", "has 1 more"),
        (f"{CARRY} UNION ALL {CARRY} WHERE id = 'e4'", "1 key repeated"),
        (
            "SELECT id AS ref, 'a' AS account, kind, amount FROM entries",
            "“account” over unchanged, and it differs in 2",
        ),
    ],
)
def test_any_lost_added_or_changed_row_breaks_it_though_the_total_is_the_same(bank, does, reason):
    line = through_code(bank, does)
    assert (line["status"], line.rows) == ("broken", {})
    assert reason in line["reason"]


def test_without_a_key_it_is_recorded_and_says_what_is_needed(bank):
    line = through_code(bank, CARRY, tags={}, source=bank.source(row_key=None))
    assert (line["status"], line.rows) == ("recorded", {})
    assert "`row_key`" in line["reason"]


def test_a_column_made_in_code_is_harmless_while_the_line_does_not_depend_on_it(bank):
    assert (
        through_code(bank, "SELECT id AS ref, account, kind, amount, 42 AS topic_offset FROM entries")["status"]
        == "proven"
    )


@pytest.mark.parametrize("lineage", [LINEAGE | {"kind": "entries.kind transformed"}, {"ref": "entries.id"}])
def test_a_column_made_in_code_that_filters_the_line_is_not_proven(bank, lineage):
    does = "SELECT id AS ref, account, if(id = 'e3', 'void', kind) AS kind, amount FROM entries"
    line = through_code(bank, does, lineage=lineage, value="69.75")
    assert line["status"] == "recorded"
    assert "makes “kind” in code" in line["reason"]


def test_an_amount_made_in_code_is_not_followed(bank):
    does = "SELECT id AS ref, account, kind, amount * 2 AS amount FROM entries"
    line = through_code(bank, does, lineage=LINEAGE | {"amount": "entries.amount transformed"}, value="154.50")
    assert (line["status"], line.rows) == ("recorded", {})


def test_a_column_made_in_code_that_selects_the_lines_row_is_not_proven(bank):
    does = "SELECT id AS ref, if(id = 'e4', 'deposits', account) AS account, kind, amount FROM entries"
    consumed = bank.code("consumed", does, bank.source(), lineage=LINEAGE | {"account": "entries.account transformed"})
    bank.sql("report", "SELECT account, amount AS value FROM consumed", consumed)
    assert bank.file("999", where={"account": "deposits"})["status"] == "recorded"


@pytest.mark.quick
def test_a_copy_without_lineage_that_changes_a_column_is_broken(bank):
    assert (
        through_code(bank, "SELECT * REPLACE ('x' AS account) FROM entries", lineage=None, tags={})["status"]
        == "broken"
    )


FILTER = "FROM entries WHERE kind <> 'void'"


def test_code_that_only_leaves_rows_out_is_recorded_and_offered_a_rule(bank):
    line = through_code(bank, FILTER, lineage=None, tags={})
    assert (line["status"], line.rows, bank.findings()) == ("recorded", {}, [])
    assert "leaves out 1 row of the input" in line["reason"]
    assert "State its rule" in bank.people.engineer.page(line.path)


@pytest.mark.parametrize(
    ("namespace", "states_filter", "status"), [("warehouse", True, "recorded"), ("kafka://a", False, "broken")]
)
def test_a_stated_filter_takes_back_the_claim_to_copy_every_row_and_a_topic_makes_it(
    bank, namespace, states_filter, status
):
    source = bank.source()
    kept = bank.upload(bank.compute("kept", FILTER, source, lineage={"id": "entries.id"} if states_filter else None))
    written, how = kept.mention(), [{"type": "INDIRECT", "subtype": "FILTER"}]
    if states_filter:
        origin = {"namespace": "warehouse", "name": "entries", "field": "kind", "transformations": how}
        written["facets"]["columnLineage"]["dataset"] = [origin]
    bank.send(*bank.events(written, source.mention(namespace=namespace)))
    bank.sql("report", NET.format("kept"), kept)
    assert bank.file("77.25")["status"] == status


def test_code_that_leaves_rows_out_and_changes_a_copy_is_still_broken(bank):
    line = through_code(bank, f"SELECT * REPLACE ('x' AS account) {FILTER}", lineage=None, tags={})
    assert (line["status"], "differs in 3 rows" in line["reason"]) == ("broken", True)
