from typing import Any

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request

from lineage_app.core.web.api_views import TEXT, EndpointSet, operation
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.journal.sealing.queries import latest_checkpoint, signed_size
from lineage_app.journal.sealing.tree import Tree
from tieout_client.proofs import merkle
from tieout_client.proofs.notes import encoded
from tieout_engine.errors import BadInput


def _text(content: str) -> HttpResponse:
    return HttpResponse(content, content_type="text/plain; charset=utf-8")


class KeyQuery(serializers.Serializer[Any]):
    retired = serializers.BooleanField(default=False, help_text="The earlier keys too, one a line, for earlier packs.")


class SizeQuery(serializers.Serializer[Any]):
    size = serializers.IntegerField(min_value=1, default=None, help_text="The default is the latest checkpoint's.")


class ConsistencyQuery(SizeQuery):
    old_size = serializers.IntegerField(min_value=1)


class ConsistencySerializer(serializers.Serializer[Any]):
    size = serializers.IntegerField()
    proof = serializers.ListField(child=serializers.CharField(), help_text="Hashes in Base64, as in RFC 6962.")


class InclusionSerializer(ConsistencySerializer):
    index = serializers.IntegerField()
    envelope = serializers.CharField(help_text="Its UTF-8 bytes are the leaf.")


class JournalViewSet(EndpointSet):
    @operation(query=KeyQuery, reply=TEXT)
    def key(self, request: Request) -> HttpResponse:
        """Returns the public key that signs checkpoints and evidence packs."""
        keys = load_keys().public_keys[: None if self.query()["retired"] else 1]
        return _text("".join(f"{key}\n" for key in keys))

    @operation(reply=TEXT)
    def checkpoint(self, request: Request) -> HttpResponse:
        """Returns the latest checkpoint, as a signed note. Keep it: later ones have to be consistent with it."""
        return _text(latest_checkpoint().note)

    @operation(query=SizeQuery, reply=InclusionSerializer)
    def inclusion(self, request: Request, entry_id: int) -> object:
        """Returns the proof that an entry is in the tree."""
        size = signed_size(self.query()["size"])
        if (found := next(Tree().inclusions([min(entry_id, 2**63 - 1)], size), None)) is None:
            raise NotFound(f"No such entry is among the first {size:,}. A new one is signed within a minute.")
        proof = list(map(encoded, found.proof))
        return {"size": size, "index": found.leaf_index, "envelope": found.envelope, "proof": proof}

    @operation(query=ConsistencyQuery, reply=ConsistencySerializer)
    def consistency(self, request: Request) -> object:
        """Returns the proof that the tree starts with all that it had at an earlier size."""
        asked = self.query()
        if asked["old_size"] > (size := signed_size(asked["size"])):
            raise BadInput(f"It is larger than the size, {size:,}.", field="old_size")
        return {"size": size, "proof": map(encoded, merkle.consistency_proof(asked["old_size"], size, Tree().root_of))}


urlpatterns = [
    JournalViewSet.route("journal/key", "api-journal-key", get="key"),
    JournalViewSet.route("journal/checkpoint", "api-journal-checkpoint", get="checkpoint"),
    JournalViewSet.route("journal/entries/<int:entry_id>/proof", "api-journal-inclusion", get="inclusion"),
    JournalViewSet.route("journal/consistency", "api-journal-consistency", get="consistency"),
]
