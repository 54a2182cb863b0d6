from tests.support.bank import NET, settle

TIE = {"account": "2000 Deposits", "balance": "77.30", "tolerance": "0.04"}


def test_a_difference_beyond_the_tolerance_is_a_finding_and_earlier_ties_stay_on_view(bank, people):
    bank.sql("report", NET.format("entries"), bank.source())
    line = bank.file("77", rounding="1", wait=False)
    assert people.preparer.api("POST", f"{line.path}/ties", TIE).json()["state"] == "untested"
    settle()
    assert (bank.findings(), line["status"]) == (["reconciliation_break"], "proven")

    people.preparer.api("POST", f"{line.path}/ties", TIE | {"tolerance": "0.05"}, expect=409)
    assert people.preparer.browser.post(f"{line.path}/new-tie", TIE | {"balance": "$77.29"}).status_code == 302
    settle()
    ties = [(tie["state"], tie["difference"]) for tie in bank.listed(f"{line.path}/ties")]
    assert (ties, bank.findings()) == ([("tied", "-0.04"), ("differs", "-0.05")], [])
    page = people.auditor.page(line.path)
    assert "Within tolerance" in page


def test_a_bad_amount_is_refused(bank, people):
    line = bank.file("1")
    for field, wrong in (("tolerance", "-1"), ("balance", "lots"), ("account", "")):
        refusal = people.preparer.api("POST", f"{line.path}/ties", TIE | {field: wrong}, expect=400).json()
        assert refusal["errors"][0]["field"] == field
        assert "errorlist" in people.preparer.browser.post(f"{line.path}/new-tie", TIE | {field: wrong}).text
    assert bank.listed(f"{line.path}/ties") == []
