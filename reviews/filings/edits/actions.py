"""Explains a failed edit, and records what the edits gave when a filing is signed."""

from typing import Any

from django.db import transaction
from django.http import Http404

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.journal import actions as journal
from reviews.filings.definitions import EditKind
from reviews.filings.edits.models import Explanation, SignedTest, new_salt
from reviews.filings.edits.outcomes import State, edits_of, run_edits
from reviews.filings.edits.queries import explanations_in_force, latest_test, results_on
from reviews.filings.edits.results import Result
from reviews.filings.edits.tasks import TEST_EDITS
from reviews.filings.models import Filing
from reviews.filings.queries import DEFINITION, has_been_replaced, require_unexpired, why_replaced
from reviews.proposals.actions.proposals import lock_decisions
from tieout_engine.text import quoted

_NOTHING_TO_EXPLAIN = {
    State.PASSED: "This edit passes, so there is nothing to explain.",
    State.NOT_RUN: "This edit was not run, so there is nothing to explain.",
    State.PENDING: "A value in this edit is still being worked out. Explain it once that is known.",
    State.EXPLAINED: "This filing is signed, so its explanation cannot change. Create an amendment.",
}


@transaction.atomic
def explain_edit(filing: Filing, edit_id: str, *, text: str, digest: str = "", actor: User) -> Explanation:
    """Explains a quality edit that fails. `digest` is that of its values as the actor saw them.

    A signed filing takes one too, for an edit that another filing has since made fail. What was signed stays as it was.
    """
    actor.require(Ability.PREPARE_FILINGS)
    lock_decisions()
    filing = Filing.objects.select_related("report").defer(*DEFINITION).get(pk=filing.pk)
    if (edit := next((each for each in edits_of(filing) if each.id == edit_id), None)) is None:
        raise Http404(f"Filing {filing.pk} has no edit {quoted(edit_id)}.")
    if edit.kind == EditKind.VALIDITY:
        raise WrongState("This is a validity edit, so it cannot be explained. Correct the values.")
    require_unexpired(filing.pk)
    if has_been_replaced(filing):
        raise WrongState(why_replaced(filing))
    tested = run_edits(filing, [edit])
    result = Result(
        filing, edit, tested.outcomes[0], tested.sources, list(filing.edit_explanations.filter(edit=edit.id))
    )
    if not result.may_be_explained:
        raise WrongState(_NOTHING_TO_EXPLAIN[result.state])
    if digest and digest != result.digest():
        raise WrongState("The values have changed since you read them. Check that the explanation still holds.")
    facts = {"edit": edit.id, "text": text, "digest": result.digest(salt := new_salt())}
    entry_id = journal.record("edit_explained", {"filing": filing.pk, **facts}, actor=actor, about=[filing])
    request_work(TEST_EDITS, [filing.pk])
    return Explanation.objects.create(filing=filing, salt=salt, entry_id=entry_id, made_by=actor, **facts)


def edits_for_signature(filing: Filing) -> dict[str, Any]:
    """Returns what a signature's journal entry says of the edits, and keeps their results if it is the first.

    Raises WrongState while one has failed or is pending, as it is just after a filing that it reads has changed.
    """
    if not (results := results_on(filing)):
        return {}
    for result in results:
        if result.state == State.PENDING or (result.state == State.FAILED and not result.is_rule):
            why = "has failed" if result.state == State.FAILED else "is waiting to be tested on the latest values"
            raise WrongState(f"It cannot be signed yet, because the edit {quoted(result.id)} {why}.")
    given = explanations_in_force(results)
    if (signed := SignedTest.objects.filter(filing=filing).first()) is None:
        signed = SignedTest.objects.create(filing=filing, text=latest_test(filing).text, explanations=given)
    return {"edits": signed.digest, "explanations": given}
