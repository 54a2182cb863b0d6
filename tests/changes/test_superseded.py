from datetime import timedelta

import pytest
from django.utils import timezone

from tests.support.desk import TOTAL, named

NEW = f"{TOTAL} WHERE amount > 0"
NEXT = {"parameters": {"reporting_date": "2026-12-31", "entity": "bank"}}


@pytest.fixture(autouse=True)
def _approved(desk):
    desk.in_scope()
    desk.approved("report", TOTAL)


def flagged(desk):
    return {finding["run_id"] for finding in desk.open_findings("unapproved_version")}


def test_a_superseded_version_may_run_again_for_a_period_that_it_made_and_for_no_new_one(desk):
    change = desk.approved("report", NEW)
    desk.run()
    assert (desk.gate("report", TOTAL)["allowed"], flagged(desk)) == (True, set())
    assert f"Change {change} has superseded" in desk.gate("report", TOTAL, **NEXT)["reasons"][0]
    assert {desk.run(**NEXT), desk.run(**NEXT)} == flagged(desk)
    assert desk.run(sql=NEW, **NEXT) not in flagged(desk)


@pytest.mark.parametrize("way_back", ["revoke the newer", "approve the older again"])
def test_a_job_can_fall_back(desk, way_back):
    change = desk.approved("report", NEW)
    desk.run(**NEXT)
    desk.decide(change, "revoke") if way_back == "revoke the newer" else desk.approved("report", TOTAL)
    assert (desk.gate("report", TOTAL, **NEXT)["allowed"], flagged(desk)) == (True, set())


def test_a_version_is_not_superseded_before_the_newer_one_takes_effect(desk):
    desk.decide(desk.propose("report", NEW), effective_from=str(timezone.localdate() + timedelta(days=2)))
    assert desk.run(**NEXT) not in flagged(desk)


def test_old_runs_that_arrive_late_are_not_new_periods(desk):
    desk.approved("report", NEW)
    desk.bank.clock = timezone.now() - timedelta(days=1)
    assert desk.run(parameters={"reporting_date": "2026-06-30"}) not in flagged(desk)


def test_ratifying_a_version_from_long_ago_supersedes_nothing(desk):
    desk.bank.clock -= timedelta(days=400)
    desk.run(sql=NEW)
    desk.approved("report", NEW)
    assert desk.run(**NEXT) not in flagged(desk)


@pytest.mark.parametrize(
    "other",
    [
        {"sql": TOTAL, "parameters": {"entity": "branch", "currency": "EUR"}},
        {"sql": NEW, "outputs": named("another")},
        {"sql": NEW, "inputs": named("entries", "report")},
    ],
)
def test_versions_that_do_other_work_stand_side_by_side(desk, other):
    desk.approved("report", **other)
    assert desk.run(**NEXT) not in flagged(desk)


def test_sql_that_names_its_entity_has_a_version_for_each(desk):
    def of(entity):
        return {"sql": f"{TOTAL} WHERE kind = '{entity}'", "parameters": NEXT["parameters"] | {"entity": entity}}

    for entity in ("bank", "branch"):
        desk.approved("report", **of(entity))
    assert desk.gate("report", **of("bank"))["allowed"]


@pytest.mark.slow
def test_without_a_period_a_version_is_superseded_once_the_newer_one_has_run(desk):
    desk.approved("report", NEW)
    desk.run(parameters={})
    desk.run(sql=NEW, parameters={})
    assert {desk.run(parameters={})} == flagged(desk)


@pytest.mark.slow
def test_a_version_with_relative_dates_may_run_again_for_any_period_that_it_made(desk):
    def quarter(first, last):
        return {"sql": f"{TOTAL} WHERE day >= '{first}'", "parameters": {"reporting_date": last}}

    desk.approved("report", **quarter("2026-07-01", "2026-09-30"), relative_dates=["quarter_start"])
    desk.run(**quarter("2026-10-01", "2026-12-31"))
    desk.approved("report", NEW)
    desk.run(**quarter("2026-10-01", "2026-12-31"))
    assert {desk.run(**quarter("2027-01-01", "2027-03-31"))} == flagged(desk)
