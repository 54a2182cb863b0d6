"""A parent's runs may read its subsidiaries'. The rule is tested on plain traces, and then through the product."""

import re
from datetime import date

import pytest

from lineage_app.accounts.actions.auditor_limits import limit_access
from reviews.filings.models import LineProof
from tests.evidence.packs import ALL_PROVEN, LINE, Downloaded
from tests.examination.test_breakdowns import parts, ties
from tests.filings.test_declarations import declare
from tests.filings.test_periods import JUNE, mismatches, run
from tests.support.assertions import checking, result
from tests.support.bank import PERIOD
from tests.support.events import dataset
from tieout_engine.traces import Declared

PARENTS = {"north": "bank", "south": "bank", "leaf": "north", "bank": "holding"}
ELIMINATIONS = "SELECT -amount AS amount FROM north WHERE kind = 'intercompany'"


def reader(*reads, since="2026-01-01", **options):
    name, hop = run(*reads, **options)
    hop.declared += [Declared("parent", *each, "", 1, "", date.fromisoformat(since)) for each in PARENTS.items()]
    return name, hop


def test_a_run_may_read_a_subsidiarys_at_any_depth_and_never_a_siblings_or_a_parents():
    assert mismatches(a=run(entity="north"), b=run(entity="leaf"), c=reader("a", "b", entity="bank")) == []
    assert mismatches(a=run(entity="leaf"), b=reader("a"), c=run("b", entity="bank")) == []
    assert mismatches(a=run(entity="holding"), b=reader("a", entity="bank")) == [("a", "b", "holding")]
    for other in ("south", "bank"):
        chain = {"a": run(entity=other), "b": reader("a", entity="north"), "c": reader("b", entity="bank")}
        assert mismatches(**chain) == [("a", "b", other)]


def test_a_subsidiarys_figure_cannot_pass_as_its_parents():
    assert mismatches(a=reader(entity="north")) == [("a", None, "")]
    assert mismatches(a=run(entity="north"), b=reader("a")) == [("a", "b", "north")]


def test_a_declared_entity_binds_whatever_the_group():
    declares = [("entity", "a", "north")]
    assert mismatches(a=run(entity="leaf"), b=reader("a", entity="bank", declares=declares)) == [("a", "b", "leaf")]


def test_a_subsidiarys_run_of_another_period_serves_only_if_declared_and_if_it_was_a_subsidiary_then():
    june, declares = run(entity="north", period=JUNE), [("period", "a", "prior_quarter_end")]
    assert mismatches(a=june, b=reader("a", entity="bank")) == [("a", "b", "prior_quarter_end")]
    assert mismatches(a=june, b=reader("a", entity="bank", declares=declares)) == []
    assert mismatches(a=june, b=reader("a", entity="bank", declares=declares, since="2026-08-01")) == [
        ("a", "b", "north")
    ]
    earlier_state = run(entity="north", period=JUNE, dataset="t")
    assert mismatches(a=earlier_state, b=reader("a", entity="bank", dataset="t")) == [("a", "b", "north")]


def consolidated(group):
    """Two subsidiaries and the parent's own books, less an intercompany entry of the first."""
    north, south = group.books("north", "100.00", "20.00"), group.books("south", "7.00")
    eliminations = group.run("bank", "eliminations", ELIMINATIONS, north)
    group.consolidate(north, south, group.books("bank", "3.00"), eliminations)
    return group.bank.file("110.00")


@pytest.mark.one_database
@pytest.mark.quick
def test_a_draft_follows_the_group_as_of_its_period(bank, desk, group, people):
    group.consolidate(group.books("leaf", "100.00"))
    line = bank.file("100.00")
    assert (line["status"], bank.findings()) == ("broken", ["period_mismatch"])
    group.of(leaf="north", north="bank")
    assert (line["status"], bank.findings()) == ("proven", [])
    assert [(each["subject"], each["value"]) for each in line["hops"][-1]["declared"]] == [
        ("leaf", "north"),
        ("north", "bank"),
    ]
    assert "<code>leaf</code> is a subsidiary of <code>north</code>, as of 2026-01-01" in people.auditor.page(line.path)

    digest = LineProof.objects.get().digest
    group.set_parent("north", None, "2026-10-01")
    assert LineProof.objects.get().digest == digest
    group.set_parent("leaf", None, PERIOD)
    assert (line["status"], bank.findings()) == ("broken", ["period_mismatch"])


@pytest.mark.one_database
def test_a_subsidiarys_state_of_a_shared_table_does_not_stand_in_for_the_parents(bank, desk, group):
    group.of(north="bank")
    own, norths = (
        group.consolidate(group.books(each, n), entity=each, name="staged")
        for each, n in [("bank", "3.00"), ("north", "9.00")]
    )
    group.consolidate(norths)
    line = bank.file("9.00")
    assert line["status"] == "broken"
    assert "“bank” writes this dataset too" in line["reason"]
    # That another job read the parent's own state in time says nothing for this read.
    group.consolidate(norths, group.consolidate(own, name="provisions"))
    line = bank.file("12.00")
    assert line["status"] == "broken"
    desk.decide(declare(bank, line["declarable"][0]))
    assert line["status"] == "proven"


@pytest.mark.one_database
def test_a_subsidiarys_state_of_a_shared_table_does_not_stand_in_for_its_subgroups(bank, group):
    group.of(leaf="north", north="bank")
    for each, amount in [("north", "3.00"), ("leaf", "9.00")]:
        staged = group.consolidate(group.books(each, amount), entity=each, name="staged")
    group.consolidate(staged)
    line = bank.file("9.00")
    assert line["status"] == "broken"
    assert "“north” writes this dataset too" in line["reason"]


@pytest.mark.one_database
def test_three_levels_that_each_eliminate_are_proven(bank, group):
    group.of(leaf="north", north="bank", south="bank")
    leaf, south = group.books("leaf", "100.00", "20.00"), group.books("south", "7.00", "2.00")
    within = group.run("north", "within", ELIMINATIONS.replace("north", "leaf"), leaf)
    subgroup = group.consolidate(leaf, group.books("north", "30.00"), within, entity="north", name="subgroup")
    eliminations = bank.source("eliminations", rows=[("x1", "a", "intercompany", "2.00")])
    both = "SELECT amount FROM subgroup UNION ALL SELECT amount FROM south"
    sql = f"SELECT sum(amount) - (SELECT sum(amount) FROM eliminations) AS value FROM ({both})"
    group.run("bank", "report", sql, subgroup, south, eliminations)
    assert (bank.file("137.00")["status"], bank.findings()) == ("proven", [])


@pytest.mark.one_database
def test_a_group_changes_no_line_that_does_not_rest_on_it(bank, desk, group):
    group.consolidate(group.books("north", "100.00"))
    line = bank.file("100.00")
    desk.decide(declare(bank, line["declarable"][0]))
    before = LineProof.objects.values("digest", "evidence_digest", "rows_digest").get()
    group.of(north="bank", south="bank")
    assert LineProof.objects.values(*before).get() == before
    assert "as_of" not in LineProof.objects.get().trace_document.text


@pytest.mark.one_database
def test_the_group_is_signed_and_in_the_pack_and_a_later_change_leaves_both_alone(desk, group, people, pack_of):
    proposals = group.of(north="bank", south="bank")
    line = consolidated(group)
    desk.baseline()
    pack = pack_of(line)
    assert pack.verify("--prove").endswith(ALL_PROVEN)
    assert "<code>south</code> is a subsidiary of <code>bank</code>" in pack.workpaper
    declared = "trace", "tables", pack.table("report")[0], "hop", "declared"
    for member, changes, message in [
        (LINE, {(*declared, 0, "subject"): "leaf"}, "is not the one that was approved"),
        (LINE, {(*declared, 0, "as_of"): "2020-01-01"}, "is not the one that was approved"),
        (LINE, {(*declared, 0, "proposal_id"): 99}, "unapproved parent"),
    ]:
        assert message in pack.verify(content=pack.forged(pack.editing(member, changes)), expect=1)
    assert "It comes out broken" in pack.refusal_of(pack.editing(LINE, {declared: []}))

    desk.sign(line)
    assert "A read of a subsidiary" in people.auditor.page(f"/filings/{line.filing}/sign-off")
    signed = LineProof.objects.get().digest
    desk.decide(proposals["south"], "revoke")
    assert (line["status"], line["since_signing"]["status"], LineProof.objects.get().digest) == (
        "proven",
        "broken",
        signed,
    )
    assert "The group has changed since" in people.auditor.page(line.path)
    assert pack_of(line).verify("--prove").endswith(ALL_PROVEN)


def with_its_subgroup(group, leaf):
    return leaf, group.consolidate(leaf, entity="north", name="north")


def with_two_of_its_tables(group, leaf):
    return [group.consolidate(leaf, entity="leaf", name=name) for name in ("one", "two")]


def twice_in_the_sql(group, leaf):
    return leaf, leaf


def from_two_runs(group, leaf):
    north = group.consolidate(leaf, entity="north", name="north")
    return north, group.books("leaf", "60.00", "40.00")


def from_two_runs_further_back(group, leaf):
    north = group.consolidate(group.consolidate(leaf, entity="leaf", name="total"), entity="north", name="north")
    return north, group.books("leaf", "60.00", "40.00")


def with_the_ledger_behind_it(group, leaf):
    return leaf, group.bank.source("leaf_entries", rows=[("leaf0", "a", "intercompany", "100.00")])


@pytest.mark.one_database
@pytest.mark.parametrize(
    "taken",
    [
        with_its_subgroup,
        with_two_of_its_tables,
        twice_in_the_sql,
        from_two_runs,
        from_two_runs_further_back,
        with_the_ledger_behind_it,
    ],
)
def test_a_subsidiary_that_is_counted_twice_is_not_proven(bank, group, taken):
    group.consolidate(*taken(group, group.books("leaf", "100.00")))
    line = bank.file("200.00")
    group.of(leaf="north", north="bank")
    assert (line["status"], bank.findings()) == ("recorded", ["counted_twice"])
    assert "may be counted twice" in line["reason"]


@pytest.mark.one_database
def test_an_overlap_that_is_meant_can_be_declared(bank, desk, group):
    north = group.books("north", "100.00")
    group.consolidate(north, north)
    line = bank.file("200.00")
    [offer] = line["declarable"]
    group.of(north="bank")
    assert line["status"] == "recorded"
    desk.decide(declare(bank, offer))
    assert line["status"] == "proven"


@pytest.mark.one_database
def test_subsidiaries_can_share_a_ledger_and_the_cost_of_a_row(bank, group):
    group.of(north="bank", south="bank")
    columns = "id VARCHAR, north DECIMAL(3,2), south DECIMAL(3,2), amount DECIMAL(18,2)"
    ledger = bank.source(
        "ledger", columns, [("e1", "1", "0", "100"), ("e2", "0.5", "0.5", "10"), ("e3", "1", "-1", "5")]
    )
    shares = [
        group.run(each, each, f"SELECT amount * {each} AS amount FROM ledger", ledger) for each in ("north", "south")
    ]
    group.consolidate(*shares)
    assert bank.file("110.00")["status"] == "proven"


@pytest.mark.one_database
def test_a_parents_test_of_a_subsidiarys_table_counts_and_a_siblings_does_not(bank, group):
    group.of(leaf="north", north="bank", south="bank")
    group.consolidate(group.books("leaf", "100.00"))
    bank.file("100.00")
    for entity, findings in [("south", []), ("bank", ["quality_failed"])]:
        bank.send(*checking(bank, dataset("leaf"), result(), parameters={"entity": entity}))
        assert bank.findings() == findings


@pytest.mark.one_database
def test_a_parents_line_breaks_down_by_entity(bank, group, people, ask):
    group.of(north="bank", south="bank")
    group.add("north", name="North Bank")
    group.consolidate(group.books("north", "90.00", period=JUNE), period=JUNE)
    bank.file("90.00", period=JUNE)
    line = consolidated(group)
    reply = ask(address := f"{line.path}/breakdown?by=entity")
    assert parts(reply, "rows", "amount", "prior_amount") == {
        "north": (2, "120.00", "90.00"),
        "south": (1, "7.00", "0.00"),
        "bank: eliminations": (1, "-20.00", "0.00"),
        "bank: bank": (1, "3.00", "0.00"),
    }
    assert ties(reply) == {"The parts": "110.00", "Filed": "110.00"}
    rows = ask(part := f"{line.path}/lists/{reply['results'][0]['list']}")["results"]
    assert sorted(row["contribution"] for row in rows) == ["100.00", "20.00"]
    assert "North Bank (north)" in people.auditor.page(f"{line.path}/breakdown", by="entity")
    assert "By entity" in people.auditor.page(f"{line.path}/breakdown")

    limit_access(people.auditor.user.pk, entities=["bank", "south"], actor=people.admin.user)
    for closed in (address, part):
        people.auditor.api("GET", closed, expect=403)
    assert "By entity" not in people.auditor.page(f"{line.path}/breakdown")


@pytest.mark.one_database
def test_an_auditor_of_the_parent_alone_sees_the_rows_in_its_line_and_no_more_of_a_subsidiary(
    bank, group, people, tmp_path
):
    group.of(north="bank")
    north = group.books("north", "771771.00", "772772.00")
    group.run("bank", "report", "SELECT sum(amount) AS value FROM north WHERE kind = 'credit'", north)
    line = bank.file("771771.00")
    limit_access(people.auditor.user.pk, entities=["bank"], actor=people.admin.user)
    shown = [
        people.auditor.api("GET", f"{line.path}/rows.csv").getvalue().decode(),
        people.auditor.page(line.path, unfolded=1),
    ]
    members = Downloaded(people.auditor, f"/filings/{line.filing}", tmp_path).members
    shown += [each.decode(errors="replace") for each in members.values()]
    assert set(re.findall(r"north[01]|772,?772", "".join(shown))) == {"north0"}
    assert not any(name.endswith(".parquet") for name in members)
    people.auditor.api("GET", f"/snapshots/{north.snapshot}", expect=403)


@pytest.mark.one_database
def test_a_line_of_one_entity_has_no_parts_by_entity(bank, people):
    path = f"{bank.simple_line().path}/breakdown"
    assert "No other entity" in people.auditor.api("GET", f"{path}?by=entity", expect=409).text
    assert "column: This field is required" in people.auditor.api("GET", f"{path}?namespace=a&name=b", expect=400).text


@pytest.mark.slow
def test_a_table_that_two_quarters_wrote_alike_is_linked_to_the_readers_own(group):
    group.of(north="bank")
    north = group.books("north", "10", "5")
    assert group.books("north", "10", "5", period=JUNE).snapshot == north.snapshot
    group.consolidate(north)
    assert (group.bank.file("15")["status"], group.bank.findings()) == ("proven", [])
    # No run of this quarter wrote these bytes.
    group.consolidate(group.books("north", "10", "6", period=JUNE))
    assert (group.bank.file("16")["status"] != "proven", group.bank.findings()) == (True, ["period_mismatch"])
