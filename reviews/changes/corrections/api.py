from collections.abc import Callable
from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api import Endpoint, operation
from lineage_app.core.web.serializers import NameSerializer
from lineage_app.graph.aliases import find_dataset
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Dataset, Job
from reviews.changes.corrections import actions
from reviews.proposals.models import Proposal
from reviews.proposals.serializers import ProposalSerializer, ReasonSerializer
from tieout_engine.names import Name

MAX_INPUTS, MAX_COLUMNS, MAX_SOURCES = 100, 2000, 1000


class KnownDatasetSerializer(NameSerializer):
    def validate(self, attrs: dict[str, str]) -> Dataset:
        if (dataset := find_dataset(Name(**attrs))) is None:
            raise serializers.ValidationError("No event has named this dataset.")
        return dataset


class KnownJobSerializer(NameSerializer):
    def validate(self, attrs: dict[str, str]) -> Job:
        if (job := Job.objects.filter(key=name_key(Name(**attrs))).first()) is None:
            raise serializers.ValidationError("No event has named this job.")
        return job


class ManualReadSerializer(NameSerializer):
    snapshot = serializers.CharField(default="")

    def validate(self, attrs: dict[str, str]) -> actions.Read:
        return actions.Read(Name(attrs["namespace"], attrs["name"]), attrs["snapshot"].lower())


class ManualColumnSerializer(NameSerializer):
    field = serializers.CharField(help_text="The input's column.")
    to = serializers.CharField(help_text="The output's.")

    def validate(self, attrs: dict[str, str]) -> actions.Carried:
        return actions.Carried(Name(attrs["namespace"], attrs["name"]), attrs["field"], attrs["to"])


class DatasetCorrectionSerializer(ReasonSerializer):
    dataset = KnownDatasetSerializer()


class JoinSerializer(DatasetCorrectionSerializer):
    other = KnownDatasetSerializer()


class ManualHopSerializer(DatasetCorrectionSerializer):
    name = serializers.CharField(max_length=200)
    inputs = serializers.ListSerializer[Any](child=ManualReadSerializer(), max_length=MAX_INPUTS)
    snapshot = serializers.CharField(default="", help_text="Of the dataset, as the step wrote it.")
    done_at = serializers.DateTimeField()
    parameters = serializers.DictField(child=serializers.CharField(), default=dict)
    columns = serializers.ListSerializer[Any](child=ManualColumnSerializer(), default=list, max_length=MAX_COLUMNS)


class ConfirmedSourceSerializer(NameSerializer):
    key = serializers.ListField(
        child=serializers.CharField(), default=list, max_length=MAX_COLUMNS, help_text="The columns that name a row."
    )
    amounts = serializers.ListField(
        child=serializers.CharField(), default=list, max_length=MAX_COLUMNS, help_text="The columns that hold money."
    )

    def validate(self, attrs: dict[str, Any]) -> actions.Confirmation:
        dataset = KnownDatasetSerializer().validate({"namespace": attrs["namespace"], "name": attrs["name"]})
        return actions.Confirmation(dataset, attrs["key"], attrs["amounts"])


class SourcesSerializer(ReasonSerializer):
    sources = serializers.ListSerializer[Any](child=ConfirmedSourceSerializer(), max_length=MAX_SOURCES)


class RetirementSerializer(ReasonSerializer):
    job = KnownJobSerializer()


def _route(name: str, asks: type[ReasonSerializer], action: Callable[..., Proposal], summary: str) -> Any:
    class CorrectionView(Endpoint):
        @operation(
            body=asks,
            reply={201: ProposalSerializer},
            description=f"{summary} Its state is `done`, or in regulatory scope `validated`, for a risk officer.",
        )
        def post(self, request: Request) -> object:
            actor = signed_in(request).require(Ability.CORRECT_LINEAGE)
            return action(**self.body(), actor=actor)

    return path(f"mends/{name}", CorrectionView.as_view(), name=f"api-correction-{name}")


urlpatterns = [
    _route("join", JoinSerializer, actions.join_names, "Join two names of one dataset."),
    _route("split", JoinSerializer, actions.split_names, "Undo a wrong symlink, which always needs a risk officer."),
    _route("manual-hop", ManualHopSerializer, actions.document_manual_hop, "Document a step that was done by hand."),
    _route("system-of-record", DatasetCorrectionSerializer, actions.mark_system_of_record, "Mark a system of record."),
    _route("sources", SourcesSerializer, actions.confirm_sources, "Confirm many systems of record at once."),
    _route("retire", RetirementSerializer, actions.retire_job, "Retire a job."),
]
