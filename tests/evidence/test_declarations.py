"""A constant, or a read of another period, counts offline only as a second person approved it."""

import pytest

from tests.evidence.packs import ALL_PROVEN, FILING, LINE
from tests.filings.test_declarations import JUNE, UNINSURED, declare
from tests.support.bank import settle

pytestmark = pytest.mark.one_database


def declared_in(pack):
    key, _ = pack.table("report")
    return "trace", "tables", key, "hop", "declared"


def test_a_constant_is_proven_again_only_with_its_approved_declaration(bank, desk, pack_of):
    bank.sql("report", UNINSURED, bank.source())
    line = bank.file("999.00")
    undeclared, [offer] = pack_of(line), line["declarable"]
    assert "It is not declared." in undeclared.workpaper
    hidden = {("cell", "constants"): "0", ("cell", "drift"): "-100.00"}
    hidden |= {("cell", "hops", undeclared.table("report")[0], "constants"): []}
    assert "come from no row" in undeclared.refusal_of(undeclared.calling_proven(hidden))

    desk.decide(number := declare(bank, offer, value="<Insurance limit>"))
    pack = pack_of(line)
    said = pack.verify("--prove")
    assert said.endswith(ALL_PROVEN)
    assert "server's word" not in said
    assert "constant" in {part["kind"] for part in pack.filing["lines"][0]["bridge"]}
    for told in ("declared as “&lt;Insurance limit&gt;”", f'href="#proposal-{number}"', f'id="proposal-{number}"'):
        assert told in pack.workpaper


def test_a_declared_read_has_to_be_the_one_that_was_approved_and_not_revoked(bank, desk, pack_of):
    staged = bank.sql("staged", "SELECT * FROM entries", bank.source(), parameters=JUNE)
    bank.sql("report", "SELECT sum(amount) AS value FROM staged", staged)
    line = bank.file("1136.75")
    desk.decide(number := declare(bank, line["declarable"][0]))
    pack = pack_of(line)
    said = pack.verify("--prove")
    assert said.endswith(ALL_PROVEN)
    assert "server's word" not in said
    assert "make_report reads staged for the prior quarter-end" in pack.workpaper

    *hop, _ = declared = declared_in(pack)
    for member, changes, message in [
        (LINE, {(*declared, 0, "value"): "prior_day"}, "is not the one that was approved"),
        (LINE, {(*hop, "fingerprint"): "another"}, "is not the one that was approved"),
        (LINE, {(*declared, 0, "proposal_id"): number + 1}, "unapproved declaration"),
        (FILING, {("proposals",): {}}, "unapproved declaration"),
    ]:
        assert message in pack.verify(content=pack.forged(pack.editing(member, changes)), expect=1)
    wording = f"journal/{pack.filing['proposals'][str(number)]['as_approved']}.json"
    assert "whose wording is left out" in pack.refusal_of({wording: None})

    desk.baseline()
    desk.sign(line)
    desk.decide(number, "revoke")
    settle()
    signed = pack_of(line)
    assert signed.verify("--prove").endswith(ALL_PROVEN)
    assert "which had been revoked" in signed.refusal_of(signed.editing(FILING, {("signatures",): []}))
