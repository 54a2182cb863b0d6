from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.journal import actions as journal
from lineage_app.proofs.replays.filings import FilingRuns, filing_replay_requested
from lineage_app.proofs.replays.models import Occasion, Request
from lineage_app.proofs.replays.tasks import review_runs


@transaction.atomic
def replay_filing(filing: FilingRuns, *, actor: User) -> Request:
    """Replays every run behind the filing, and proves its lines again."""
    actor.require(Ability.REPLAY)
    entry_id = journal.record("replay_requested", {"filing": filing.filing_id}, actor=actor)
    request = Request.objects.create(filing_id=filing.filing_id, entry_id=entry_id, made_by=actor)
    # The lines go first, since proving them replays most of the runs.
    filing_replay_requested.send(Request, filing_id=filing.filing_id)
    review_runs(filing.run_ids, afresh_for=Occasion.REQUEST)
    return request
