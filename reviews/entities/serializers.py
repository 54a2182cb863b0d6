from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.serializers import optional_text
from reviews.entities.groups import ParentChange
from reviews.entities.models import Entity
from reviews.entities.queries import parent_changes
from reviews.proposals.serializers import ReasonSerializer


class EntityDetailsSerializer(serializers.Serializer[Any]):
    name = optional_text("Its legal name.", max_length=200)
    regulator_id = optional_text("Such as an RSSD ID or an LEI.", label="Regulator’s id", max_length=50)


class NewEntitySerializer(EntityDetailsSerializer):
    code = serializers.CharField(
        max_length=200, help_text="As its filings and its runs’ entity parameter have it. It cannot change."
    )


class DayQuerySerializer(serializers.Serializer[Any]):
    as_of = serializers.DateField(default=timezone.localdate, help_text="The day for parents. Today by default.")


class EntitySerializer(NewEntitySerializer):
    parent = serializers.SerializerMethodField(help_text="Its code, on the day asked for.")  # type: ignore[assignment]

    def get_parent(self, entity: Entity) -> str | None:
        change: ParentChange | None = self.context["parents"].get(entity.code)
        return change.parent if change else None


class NewParentSerializer(ReasonSerializer):
    entity = serializers.CharField(max_length=200)
    parent = serializers.CharField(  # type: ignore[assignment]
        max_length=200, allow_blank=True, allow_null=True, help_text="Null for none."
    )
    as_of = serializers.DateField(help_text="The first day on which it holds. A filing goes by its period’s last day.")

    def validate_parent(self, code: str | None) -> str:
        return code or ""


class ParentChangeSerializer(serializers.Serializer[Any]):
    entity = serializers.CharField()
    parent = serializers.SerializerMethodField()  # type: ignore[assignment]
    as_of = serializers.DateField()
    proposal = serializers.IntegerField(source="proposal.pk")
    state = serializers.CharField(source="proposal.state", help_text="It counts only while this is `approved`.")

    def get_parent(self, change: ParentChange) -> str | None:
        return change.parent or None


class EntityDetailSerializer(EntitySerializer):
    subsidiaries = serializers.SerializerMethodField(help_text="The codes of those that have it as their parent.")
    parent_changes = serializers.SerializerMethodField()

    def get_subsidiaries(self, entity: Entity) -> list[str]:
        return sorted(code for code, each in self.context["parents"].items() if each.parent == entity.code)

    @extend_schema_field(ParentChangeSerializer(many=True))
    def get_parent_changes(self, entity: Entity) -> Any:
        return ParentChangeSerializer(parent_changes(signed_in(self.context["request"]), entity), many=True).data
