"""What a line shows beyond its status: assumptions, doubts, repeated keys, and rows that stop short."""

from decimal import Decimal

from tests.support.bank import SOME_ENTRIES, settle
from tests.support.desk import TOTAL

TIED = "SELECT *, sum(amount) OVER (ORDER BY account ROWS UNBOUNDED PRECEDING) AS running FROM entries"


def test_a_source_that_repeats_its_key_is_a_finding(bank, desk):
    bank.sql("report", TOTAL, bank.source(rows=[*SOME_ENTRIES, SOME_ENTRIES[0]]))
    line = bank.file("1236.75")
    [finding] = desk.open_findings("counted_twice")
    assert (line["status"], finding["blocking"]) == ("recorded", True)
    assert "“entries” has 1 key in more than one row" in finding["message"]


def test_what_a_proof_assumes_is_on_the_line_and_beside_the_signatures(bank, people):
    bank.sql("report", TOTAL, bank.source(amount=None))
    line = bank.file("1136.75")
    assert (line["status"], len(line["assumptions"])) == ("proven", 1)
    assert "What the proof assumes" in people.auditor.page(line.path)
    assert "What the proofs assume" in people.auditor.page(f"/filings/{line.filing}/sign-off")


def test_a_doubt_about_another_column_is_shown_and_needs_attention_in_a_change(bank, desk, people):
    staged = bank.sql("staged", TIED, bank.source())
    bank.sql("report", TOTAL.replace("entries", "staged"), staged)
    line = bank.file("1136.75")
    assert (line["status"], list(line["hops"][0]["doubts"])) == ("proven", ["running"])
    [hop_list] = (
        each["name"].removeprefix("hop-")
        for each in people.auditor.get(f"{line.path}/lists")["results"]
        if each["name"].startswith("hop-") and each["job"] == "make_staged"
    )
    assert "1 column that this line does not use" in people.auditor.page(f"{line.path}?step={hop_list}")
    checks = desk.change(desk.propose("staged", f"{TIED} WHERE id <> ''"))["checks"]
    assert {each["name"]: each["result"] for each in checks}["reproducibility"] == "attention"


def test_rows_are_shown_as_far_back_as_they_go_with_inherited_personal_data_masked(bank, people):
    sql = "SELECT id, account || '-secret' AS holder, amount FROM entries"
    staged = bank.sql("staged", sql, bank.source(pii="account"), really=f"{sql} WHERE id <> 'e2'")
    fees = bank.source("fees", rows=[("f1", "a", "fee", "2.00")])
    both = "SELECT sum(amount) AS value FROM (SELECT amount FROM staged UNION ALL SELECT amount FROM fees)"
    bank.sql("report", both, staged, fees)
    line = bank.file("1108.50")
    reached = {each["dataset"]["name"]: each for each in line["reached"]}
    assert {name: (each["is_source"], each["rows"], Decimal(each["amount"])) for name, each in reached.items()} == {
        "staged": (False, 3, Decimal("1106.50")),
        "fees": (True, 1, 2),
    }
    assert (line["status"], line.rows, line.bridge) == ("broken", {}, {"untraced": Decimal("1108.50")})
    assert "Rows as far back as they could be followed" in people.auditor.page(line.path)

    at_hop, key = f"{line.path}/lists/{reached['staged']['list']}", reached["staged"]["list"].removeprefix("hop-")
    people.auditor.api("GET", at_hop, expect=202)
    settle()
    listed = people.auditor.page(f"{line.path}/lists/reached")
    assert ("f1" in listed, f"{at_hop}/{key}/1" in listed) == (True, True)
    assert "999.00" in people.auditor.page(at_hop)
    for address in (at_hop, f"{at_hop}/{key}/1", f"{line.path}/lists/reached/{key}/1"):
        assert "-secret" not in people.auditor.page(address)
