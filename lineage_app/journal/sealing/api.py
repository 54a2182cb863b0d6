from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from lineage_app.core.web.api import validated
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.journal.sealing.models import Checkpoint
from lineage_app.journal.sealing.tree import Tree
from tieout_client.proofs import merkle
from tieout_client.proofs.notes import encoded
from tieout_engine.errors import BadInput

TEXT = {(200, "text/plain"): OpenApiTypes.STR}


def _text(content: str) -> HttpResponse:
    return HttpResponse(content, content_type="text/plain; charset=utf-8")


def _latest() -> Checkpoint:
    if (checkpoint := Checkpoint.objects.order_by("size").last()) is None:
        raise NotFound("No checkpoint has been signed yet.")
    return checkpoint


class KeyQuery(serializers.Serializer[Any]):
    retired = serializers.BooleanField(default=False, help_text="The earlier keys too, one a line, for earlier packs.")


class SizeQuery(serializers.Serializer[Any]):
    size = serializers.IntegerField(min_value=1, default=None, help_text="The default is the latest checkpoint's.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        latest = _latest().size
        if (attrs["size"] or 0) > latest:
            raise BadInput(f"The latest checkpoint has {latest:,} entries.", field="size")
        return attrs | {"size": attrs["size"] or latest}


class ConsistencyQuery(SizeQuery):
    old_size = serializers.IntegerField(min_value=1)


class ConsistencySerializer(serializers.Serializer[Any]):
    size = serializers.IntegerField()
    proof = serializers.ListField(child=serializers.CharField(), help_text="Hashes in Base64, as in RFC 6962.")


class InclusionSerializer(ConsistencySerializer):
    index = serializers.IntegerField()
    envelope = serializers.CharField(help_text="Its UTF-8 bytes are the leaf.")


class KeyView(APIView):
    @extend_schema(parameters=[KeyQuery], responses=TEXT)
    def get(self, request: Request) -> HttpResponse:
        """The public key that signs checkpoints and evidence packs."""
        keys = load_keys().every_public[: None if validated(KeyQuery, request.query_params)["retired"] else 1]
        return _text("".join(f"{key}\n" for key in keys))


class CheckpointView(APIView):
    @extend_schema(responses=TEXT)
    def get(self, request: Request) -> HttpResponse:
        """The latest checkpoint, as a signed note. Keep it: later ones have to be consistent with it."""
        return _text(_latest().note)


class InclusionView(APIView):
    @extend_schema(parameters=[SizeQuery], responses=InclusionSerializer)
    def get(self, request: Request, entry_id: int) -> Response:
        """The proof that an entry is in the tree."""
        size = validated(SizeQuery, request.query_params)["size"]
        if (found := next(Tree().inclusions([min(entry_id, 2**63 - 1)], size), None)) is None:
            raise NotFound(f"No such entry is among the first {size:,}. A new one is signed within a minute.")
        proof = list(map(encoded, found.proof))
        return Response({"size": size, "index": found.leaf_index, "envelope": found.envelope, "proof": proof})


class ConsistencyView(APIView):
    @extend_schema(parameters=[ConsistencyQuery], responses=ConsistencySerializer)
    def get(self, request: Request) -> Response:
        """The proof that the tree starts with all that it had at an earlier size."""
        asked = validated(ConsistencyQuery, request.query_params)
        if asked["old_size"] > asked["size"]:
            raise BadInput(f"It is larger than the size, {asked['size']:,}.", field="old_size")
        proof = merkle.consistency_proof(asked["old_size"], asked["size"], Tree().root_of)
        return Response({"size": asked["size"], "proof": list(map(encoded, proof))})


urlpatterns = [
    path("journal/key", KeyView.as_view(), name="api-journal-key"),
    path("journal/checkpoint", CheckpointView.as_view(), name="api-journal-checkpoint"),
    path("journal/entries/<int:entry_id>/proof", InclusionView.as_view(), name="api-journal-inclusion"),
    path("journal/consistency", ConsistencyView.as_view(), name="api-journal-consistency"),
]
