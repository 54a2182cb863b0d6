import pytest

from lineage_app.accounts.models import User
from reviews.pages.first_steps import first_steps
from reviews.signoff.blockers import Blockers
from tests.support.bank import settle
from tests.support.desk import TOTAL
from tests.support.sharing import shared


def guide_for(reader):
    return first_steps(reader, Blockers(reader))


def next_step(people):
    return guide_for(people.auditor.user).next


def labels(links):
    return [link.label for link in links]


def test_it_asks_for_the_people_who_are_missing(people):
    assert next_step(people).commands == [
        f"tieout add-user NAME --role {role}" for role in ("engineer", "preparer", "risk_officer", "risk_officer")
    ]
    people.add("both", "engineer", "preparer", "risk_officer")
    people.add("officer", "risk_officer")
    guide = guide_for(people.auditor.user)
    assert (guide.steps[0].commands, guide.next.key) == (["tieout add-user NAME --role risk_officer"], "run")


def test_it_shows_why_no_run_has_arrived(bank, people):
    bank.send({"no": "job"})
    assert "could not be understood" in next_step(people).links[0].label
    assert "export TIEOUT_URL=http://testserver" in people.auditor.page("/")


def test_it_names_a_misspelled_dataset_and_one_without_a_snapshot(bank, desk, people):
    desk.run()
    bank.define("reprot")
    assert "Check its spelling" in next_step(people).links[0].note
    bank.define()
    assert (next_step(people).key, next_step(people).links[0].note) == ("snapshots", "Its last run took no snapshot.")


def test_only_those_who_can_take_a_step_get_its_button(bank, people):
    bank.sql("report", TOTAL, bank.source(system_of_record=None))
    bank.define()
    assert ["Confirm 1 source" in each.page("/") for each in (people.preparer, people.auditor)] == [True, False]


@pytest.mark.slow
def test_a_mistyped_value_is_shown_with_the_way_to_change_it(bank, desk, people):
    bank.sql("report", TOTAL, bank.source())
    bank.file("1136.57")
    desk.baseline()
    step = next_step(people)
    assert (step.key, "unexplained" in step.links[0].note) == ("findings", True)
    assert 'value="1,136.57"' in people.preparer.browser.get(step.actions[1].address).text


@pytest.mark.slow
def test_what_is_waived_does_not_hold_up_the_signatures(bank, desk, people):
    desk.run()
    bank.file("1")
    desk.waive_all()
    assert labels(next_step(people).actions) == ["Sign as prepared"]


def test_it_ends_with_the_first_attestation_and_then_costs_one_query(desk, people, django_assert_num_queries):
    line, reader = shared(desk.ready_line), people.auditor.user
    assert guide_for(User(roles=["auditor"], entities=["bank"])) is None
    for meaning in ("prepared", "reviewed", "attested"):
        assert labels(guide_for(reader).steps[-1].actions) == [f"Sign as {meaning}"]
        desk.sign(line, meaning)
        settle()
    with django_assert_num_queries(1):
        assert guide_for(reader) is None
