from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.api import Endpoint, operation
from lineage_app.proofs.replays import queries
from lineage_app.proofs.replays.api import ReplaySerializer
from reviews.filings.queries import find_filing
from reviews.filings.replays.actions import replay_filing
from reviews.filings.replays.queries import is_being_replayed


class FilingReplaysSerializer(serializers.Serializer[Any]):
    pending = serializers.BooleanField()
    runs = serializers.IntegerField(help_text="How many runs the filing rests on. One without snapshots has no replay.")
    replays = ReplaySerializer(many=True, help_text="The latest for each output of each run.")


class FilingReplaysView(Endpoint):
    @operation(reply=FilingReplaysSerializer)
    def get(self, request: Request, filing_id: int) -> object:
        """How the runs behind a filing fared when last replayed."""
        reader = signed_in(request)
        filing = find_filing(reader, filing_id)
        is_pending, run_ids = is_being_replayed(filing), filing.run_ids()
        return {"pending": is_pending, "runs": len(run_ids), "replays": queries.latest_replays(reader, run_ids)}

    @operation(reply=FilingReplaysSerializer)
    def post(self, request: Request, filing_id: int) -> object:
        """Replay every run behind a filing, and prove its lines again, in the background."""
        actor = signed_in(request)
        replay_filing(find_filing(actor, filing_id), actor=actor)
        return self.get(request, filing_id)


urlpatterns = [path("filings/<int:filing_id>/replays", FilingReplaysView.as_view(), name="api-filing-replays")]
