import csv
import io

from tests.support.desk import Desk


def exported(person, path, table):
    return list(csv.DictReader(io.StringIO(person.page(path, **{f"{table}-export": "csv"}).lstrip("\ufeff"))))


def test_each_run_behind_a_filing_is_listed_with_the_approval_that_covers_it_today(bank, people):
    desk = Desk(bank)
    desk.in_scope()
    path = f"/filings/{bank.file('5').filing}/versions"

    def listed():
        return [(row["Job"], row["Approval"], row["Given"]) for row in exported(people.auditor, path, "runs")]

    baseline = desk.baseline()
    assert listed() == [("make_report", "approved", "After the run")]
    desk.decide(baseline, "revoke")
    assert listed() == [("make_report", "unapproved", "")]
