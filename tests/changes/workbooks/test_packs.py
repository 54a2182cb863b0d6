"""A pack holds a workbook for those who may see its rows, and the verifier works its version out again."""

import pytest

from lineage_app.accounts.models import User
from lineage_app.graph.actions import tag_dataset
from lineage_app.graph.models import Dataset
from tests.evidence.packs import ALL_PROVEN, LINE, Downloaded
from tests.support.bank import settle
from tieout_engine.tags import TagKey

pytestmark = pytest.mark.one_database


def test_the_verifier_proves_a_workbook_and_its_version_again(books, bank, desk, people, tmp_path):
    books.run()
    line = bank.file("206.50")
    desk.baseline()
    pack = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path)
    member = pack.filing["snapshots"][books.last.snapshot]["member"]
    assert (member.endswith(".xlsx"), pack.members[member]) == (True, books.last.path.read_bytes())
    assert pack.verify("--prove").endswith(ALL_PROVEN)
    assert "1 of 1 lines reach their filed value" in pack.verify("--replay")

    hop = "trace", "tables", pack.table("report")[0], "hop"
    assert "other formulas or typed values" in pack.refusal_of(pack.editing(LINE, {(*hop, "fingerprint"): "0" * 64}))
    other = pack.editing(LINE, {(*hop, "workbook", "snapshot"): f"sha256:{'0' * 64}"})
    assert "names that workbook" in pack.verify(content=pack.forged(other), expect=1)


def test_a_workbook_is_as_personal_as_its_pasted_rows_and_its_outputs_as_their_sources(books, bank, people, tmp_path):
    def included(reader):
        pack = Downloaded(reader, f"/filings/{line.filing}", tmp_path)
        return {name for name, table in tables.items() if pack.filing["snapshots"][table.snapshot]["member"]}

    books.run(source=(loans := books.source(pii="holder")))
    final = bank.upload(bank.compute("final", "SELECT 206.50::DECIMAL(18,2) AS value"))
    # Neither factor is tagged, so only the tag that has crossed the workbook says which is the money.
    shares = bank.source("shares", "id INT, share DECIMAL(3,0)", [(1, 1)], amount=None)
    bank.send(*bank.events(final, books.last, shares, sql="SELECT share * value AS value FROM report, shares"))
    tables, line = {"loans": loans, "report": books.last, "final": final}, bank.file("206.50", dataset="final")
    assert (line["status"], line.rows) == ("proven", {("loans", "l1"): 200.5, ("loans", "l3"): 6})
    assert included(people.auditor) == {"final"}
    User.objects.filter(username="preparer").update(is_cleared=True)
    assert included(people.preparer) == tables.keys()

    tag_dataset(Dataset.objects.get(name="loans"), TagKey.PII, "amount", actor=people.engineer.user)
    settle()
    assert included(people.auditor) == set()
