from django.db import transaction

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.work.actions import request_work
from lineage_app.journal import actions as journal
from lineage_app.proofs.replays.actions import review_runs
from lineage_app.proofs.replays.models import Occasion, Request
from reviews.filings.models import Filing
from reviews.filings.queries import require_unexpired
from reviews.filings.tasks.line_proofs import TRACE_FILING


@transaction.atomic
def replay_filing(filing: Filing, *, actor: User) -> None:
    """Replays every run behind the filing, and proves its lines again, in the background."""
    actor.require(Ability.REPLAY)
    require_unexpired(filing.pk)
    entry_id = journal.record("replay_requested", {"filing": filing.pk}, actor=actor)
    Request.objects.create(filing_id=filing.pk, entry_id=entry_id, made_by=actor)
    request_work(TRACE_FILING, [filing.pk])  # the lines go first, since proving them replays most of the runs
    review_runs(filing.run_ids(), afresh_for=Occasion.REQUEST)
