from typing import Any

from django.utils import timezone
from rest_framework.request import Request
from rest_framework.response import Response

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.api_views import EndpointSet, operation, validated
from reviews.entities import actions, queries, serializers
from reviews.entities.groups import Groups
from reviews.proposals.serializers import ProposalSerializer


class EntityViewSet(EndpointSet):
    def reply_context(self) -> dict[str, Any]:
        day = self.query()["as_of"] if self.query_serializer else timezone.localdate()
        return super().reply_context() | {"parents": Groups.approved().on(day)}

    @operation(query=serializers.DayQuerySerializer, reply=serializers.EntitySerializer(many=True))
    def entities(self, request: Request) -> object:
        """Every entity, by its code, with its parent on a day."""
        return queries.visible_entities(signed_in(request))

    @operation(query=serializers.DayQuerySerializer, reply=serializers.EntityDetailSerializer)
    def entity(self, request: Request, entity: str) -> object:
        """An entity, with its parent and its subsidiaries on a day, and every change of its parent."""
        return queries.find_entity(signed_in(request), entity)

    @operation(
        needs=Ability.MANAGE_ENTITIES,
        body=serializers.EntityDetailsSerializer,
        reply={200: serializers.EntitySerializer, 201: serializers.EntitySerializer},
    )
    def save(self, request: Request, entity: str) -> Response:
        """Add an entity, or set its name and its regulator's id. A filing for a new code adds one too."""
        given = validated(serializers.NewEntitySerializer, self.body() | {"code": entity})
        saved, is_new = actions.save_entity(**given, actor=signed_in(request))
        return Response(self.serialized(saved, serializers.EntitySerializer), 201 if is_new else 200)

    @operation(needs=Ability.MANAGE_ENTITIES, body=serializers.NewParentSerializer, reply={201: ProposalSerializer})
    def propose_parent(self, request: Request) -> object:
        """Propose an entity's parent as of a day, or that it has none. It is 409 if that would ever make a loop."""
        return actions.propose_parent(**self.body(), actor=signed_in(request))


urlpatterns = [
    EntityViewSet.route("entities", "api-entities", get="entities"),
    EntityViewSet.route("entities/<path:entity>", "api-entity", get="entity", put="save"),
    EntityViewSet.route("parents", "api-parents", post="propose_parent"),
]
