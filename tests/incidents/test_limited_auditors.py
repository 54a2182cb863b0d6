"""An auditor of one entity follows every link, after other entities have amended, tested and reported shared rows."""

import re

import pytest

from lineage_app.accounts.actions.auditor_limits import limit_access
from lineage_app.findings.models import Finding
from reviews.incidents.reach import rows
from tests.evidence.packs import Downloaded
from tests.incidents.group import COLUMNS, MARCH, loans
from tests.support.assertions import checking, result
from tests.support.bank import settle
from tests.support.crawling import crawl
from tieout_engine.backends.base import QueryFailed

pytestmark = [pytest.mark.slow, pytest.mark.one_database]


def test_nothing_names_another_entity_or_its_filings_runs_or_figures(group, bank, people, tmp_path):
    shared = bank.source("loans", COLUMNS, loans(), pii="holder").mention()
    events = checking(bank, shared, result(success=True), parameters={"reporting_date": MARCH, "entity": "west"})
    bank.send(*(each | {"run": each["run"] | {"runId": "check-of-west"}} for each in events))
    group.run("parent", first="90000.00")
    body = {"entity": "parent", "period": MARCH, "rounding": "1", "reason": "A loan was wrong."}
    amendment = people.preparer.api("POST", "/reports/form/filings", body).json()["id"]
    settle()
    group.sign(amendment)
    finding = Finding.objects.get(kind="source_corrected", checked_id=group.east)
    [incident] = people.preparer.api("POST", f"/findings/{finding.pk}/incidents").json()["results"]
    settle()
    group.path, filing = f"/incidents/{incident['id']}", f"/filings/{group.east}"
    group.decide(group.east, False)

    def from_the_api():
        paths = ["/findings", "/filings", "/incidents", "/data-elements", f"{filing}/lines/L1", f"{filing}/sign-off"]
        paths += [group.path + each for each in ("", "/filings", "/lines")]
        return {f"API {path}": people.auditor.api("GET", path, expect=200).text for path in paths}

    assert "check-of-west" in str(from_the_api())
    assert f'href="/filings/{amendment}"' in people.auditor.page(finding.get_absolute_url())
    limit_access(people.auditor.user.pk, entities=["east"], actor=people.admin.user)
    shown = {name: each.decode() for name, each in Downloaded(people.auditor, filing, tmp_path).members.items()}
    start = ["/", "/board", "/search?q=loans", "/search?q=form", finding.get_absolute_url(), f"{filing}/binder"]
    shown |= {path: reply.getvalue().decode(errors="replace") for path, _, reply in crawl(people.auditor, start=start)}
    shown |= from_the_api()
    assert {group.path, f"{group.path}{filing}"} <= shown.keys()

    # The job's own SQL has the word 'parent', in quotes.
    others = f"{group.parent}|{group.west}|{amendment}"
    hidden = re.compile(rf"\bwest\b|(, |[\">“])parent[\"<”]|\b900?,?107\b|\bln-3\b|[Ff]ilings?[ /:]({others})\b")
    assert {path: found[0] for path, text in shown.items() if (found := hidden.search(text))} == {}


def test_why_a_line_was_not_measured_quotes_nothing_from_the_database(group, people, monkeypatch):
    def fail(*arguments):
        raise QueryFailed("Conversion Error: west has a bad row")

    monkeypatch.setattr(rows, "patch_for", fail)
    group.open()
    assert group.filings[group.east]["why_unmeasured"].endswith("does not fit this snapshot of “loans”.")
