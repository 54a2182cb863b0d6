"""A pipeline engineer's day, in a browser and with the commands that the manual shows."""

import json
import re
import shutil
import uuid

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from playwright.sync_api import expect

from tests.support import PASSWORD
from tests.support.dbt import DEPOSITS, DbtProject, file_deposits, proven_rows
from tests.support.events import dataset, event
from tests.support.manual import commands, shell
from tieout_client.packs.command import verify

pytestmark = [
    pytest.mark.one_database,
    pytest.mark.skipif(
        not (shutil.which("curl") and shutil.which("sha256sum")), reason="curl or sha256sum is missing."
    ),
]

NIGHT = "2026-10-01T02:00:00Z"


@pytest.fixture(scope="module")
def token(live):
    return live.token("engineer", "engineer")


@pytest.fixture(scope="module")
def officer(live):
    """Prepares the filings too, since nothing is signed here."""
    return live.token("officer", "preparer", "risk_officer")


@pytest.fixture
def page(live, token, sign_in):
    return sign_in(live, "engineer", PASSWORD)


def click(page, *links):
    for name in links:
        page.get_by_role("link", name=name, exact=True).first.click()


def submit(page, button, typed):
    for label, value in typed.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name=button, exact=True).click()


def test_from_a_token_to_corrected_lineage(live, page, monkeypatch):
    page.locator(".menu summary").click()
    click(page, "API tokens")
    submit(page, "Create token", {"What it is for": "Nightly loads"})
    exports, token = page.locator("#exports").inner_text(), page.locator("#secret").inner_text()

    def run(manual_page, heading, then=""):
        return shell(f"{exports}\n{commands(manual_page, heading)}{then}", live.folder, live.env | {"no_proxy": "*"})

    assert "pending" in json.loads(run("pipelines.md", "Get a token"))
    for name, value in re.findall(r"^(OPENLINEAGE_\w+)=(.*)", run("pipelines.md", "Stock emitters", "env"), re.M):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    jobs = {
        "export": ("core.postings", "/gl/entries"),
        "accrue": ("gl.entries", "accruals"),
        "book": ("sheet", "books"),
    }
    for name, (read, written) in jobs.items():
        datasets = {"inputs": [InputDataset("lake", read)], "outputs": [OutputDataset("lake", written)]}
        about = {"run": Run(str(uuid.uuid4())), "job": Job("nightly", name), "producer": "https://example.com"}
        OpenLineageClient().emit(RunEvent(eventType=RunState.COMPLETE, eventTime=NIGHT, **about, **datasets))
    run("gaps.md", "Quarantine")
    live.settle(token)

    click(page, "Filings", "1 event")
    page.locator("#events tbody a").first.click()
    expect(page.locator(".notice-broken")).to_contain_text("job")

    click(page, "Lineage", "Datasets", "gl.entries")
    expect(page.locator(".lede")).to_contain_text("no job writes it")
    click(page, "Join another name")
    submit(page, "Submit it", {"Its other name": "/gl/entries", "Reason": "The foreign table reads these files."})
    click(page, "Lineage", "Datasets", "sheet", "Document a manual hop")
    typed = {"The step's name": "Accruals workbook", "What it read": "accruals", "Finished at": "2026-10-01T01:00"}
    submit(page, "Submit it", typed | {"What was done": "Finance spreads them over the quarter."})
    live.settle(token)
    for name, writer in (("gl.entries", "export"), ("sheet", "Accruals workbook")):
        click(page, "Lineage", "Datasets", name)
        expect(page.locator(".lede")).to_contain_text(f"written by {writer}")


def test_a_backfill_closes_the_gap_that_an_outage_left(live, token, page, tmp_path):
    written = [dataset("balances", tags={"regulatory_scope": True})]
    start, end = (event(kind, "close_books", "night-1", NIGHT, outputs=written) for kind in ("START", "COMPLETE"))
    live.request("POST", "/api/v1/lineage", token, end)
    live.settle(token)
    click(page, "Findings", "Gaps")
    expect(page.locator("#gaps")).to_contain_text("no START")

    (log := tmp_path / "scheduler.log").write_text(f"INFO {json.dumps(start)}\nINFO Done\nINFO {json.dumps(end)}\n")
    click(page, "Backfills")
    page.get_by_label("File", exact=True).set_input_files(log)
    submit(page, "Backfill", {})
    expect(page.locator(".figures dd")).to_have_text(["1", "1", "0"], timeout=60_000)
    live.settle(token)
    click(page, "Gaps")
    expect(page.locator("#gaps")).not_to_contain_text("no START")


def test_snapshots_and_a_run_log_by_curl_prove_a_line(live, token, officer):
    manual = "".join(commands("pipelines.md", heading) for heading in ("Snapshots", "Run logs"))
    shell(manual, live.folder, live.env | {"TIEOUT_URL": live.url, "TIEOUT_TOKEN": token, "no_proxy": "*"})
    line = {"code": "T", "title": "Total", "dataset": {"namespace": "finance", "name": "report"}, "column": "total"}
    live.send("PUT", "/reports/totals", officer, {"title": "Totals", "lines": [line]})
    filed = {"entity": "bank_001", "period": "2026-09-30", "rounding": "0.01", "values": {"T": "69.75"}}
    filing = live.send("POST", "/reports/totals/filings", officer, filed)["id"]
    live.settle(token)
    assert live.get(f"/filings/{filing}/lines/T", token)["status"] == "proven"


def proven_offline(live, token, filing, folder):
    address, pack, key = f"/api/v1{filing}/evidence.zip", folder / "pack.zip", folder / "key.txt"
    # The accounts hold personal data.
    cleared = live.run("shell", "--command", "User.objects.filter(username='officer').update(is_cleared=True)")
    assert cleared.returncode == 0, cleared.stderr
    live.request("GET", address, token)
    live.settle(token)
    pack.write_bytes(live.request("GET", address, token)[1])
    key.write_bytes(live.request("GET", "/api/v1/journal/key", token)[1])
    return verify(pack, key, prove=True)


def test_from_snapshots_through_the_gate_to_a_replay(live, token, officer, page, tmp_path):
    project = DbtProject(tmp_path, live, token)

    def run(manual_page, heading, *, expect=0, **settings):
        return shell(commands(manual_page, heading), project.folder, project.env | settings, expect=expect)

    def approve(proposal):
        decision = {"decision": "approve", "comment": "Read it.", "password": PASSWORD}
        live.send("POST", f"/proposals/{proposal}/decisions", officer, decision)
        live.settle(officer)

    project.run("tieout-client dbt build --also postings", "2026-06-30")
    # This one adds to the incremental model, and has no server to send to.
    assert "Took snapshots of 5" in run("dbt.md", "With snapshots", TIEOUT_URL="")
    assert "Nothing is waiting" not in run("client.md", "The spool")
    filing = file_deposits(live, officer)
    assert proven_rows(live, officer, filing) == DEPOSITS
    assert proven_offline(live, officer, filing, tmp_path)[-1] == "Lines proven again: 1. Not proven again: 0."

    approve(live.send("POST", "/baselines", token, {"reason": "Adoption."})["id"])
    model = project.folder / "models/call_report_rc.sql"
    model.write_text(model.read_text().replace("('checking', 'savings')", "('checking')"))
    summary = run("changes.md", "The gate in CI", expect=1)
    assert "1 stopped, 2 approved" in summary
    assert "| RCON2200 | 1,117,842.11 | 1,072,518.53 | -45,323.58 |" in summary
    [(change, address)] = re.findall(r"\[Change (\d+)\]\((.+?)\)", summary)
    page.goto(address)
    expect(page.get_by_role("main")).to_contain_text("45,323.58")
    approve(change)
    assert "0 stopped, 3 approved" in project.run("tieout-client gate target")

    page.goto(filing)
    submit(page, "Replay this filing", {})
    live.settle(token)
    page.goto(filing)
    expect(page.get_by_text("engineer last asked for a replay")).to_be_visible()
    expect(page.get_by_text(re.compile(r"([1-9]) of \1 runs reproduced"))).to_be_visible()

    manifest = project.target / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"line":', '"note":'))
    assert "lost its regulatory_scope tag" in project.run("tieout-client gate target", expect=1)
    live.kill()  # so this test stays last
    assert "No answer from Tieout" in project.run("tieout-client gate target", expect=3)
