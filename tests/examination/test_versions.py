from tests.support.bank import NET


def test_the_versions_behind_a_trace_with_a_gap_are_not_given_as_all_of_them(bank, people):
    entries = bank.source()
    bank.sql("staged", "SELECT * FROM entries LIMIT 1", entries)
    unreported = bank.upload(bank.compute("staged", "SELECT * FROM entries", entries))
    bank.sql("report", NET.format("staged"), unreported)
    path = f"/filings/{bank.file('77.25').filing}/versions"
    assert "Runs may be missing" in people.auditor.page(path)
    assert "Runs may be missing" not in people.auditor.page(f"/filings/{bank.simple_line().filing}/versions")
