from typing import Any

from rest_framework import serializers

from lineage_app.catalog.queries import Value
from lineage_app.core.web.serializers import NameSerializer, optional_text
from lineage_app.formats.catalog import MAX_DEFINITION_LENGTH, MAX_OWNERS


class DatasetOrColumnQuery(NameSerializer):
    column = optional_text("Leave it out for the dataset as a whole.", trim_whitespace=False)


class NotesSerializer(serializers.Serializer[Any]):
    owners = serializers.ListField(
        child=serializers.CharField(),
        max_length=MAX_OWNERS,
        required=False,
        help_text="Each a username, an e-mail address, or a name such as team:finance.",
    )
    definition = serializers.CharField(max_length=MAX_DEFINITION_LENGTH, required=False, allow_blank=True)


class DatasetNotesSerializer(NotesSerializer, DatasetOrColumnQuery):
    pass


class JobNotesSerializer(NotesSerializer, NameSerializer):
    pass


class _ValueSerializer(serializers.Serializer[Value]):
    by = serializers.CharField(help_text="Who set it, or sent the event.")
    at = serializers.DateTimeField()
    is_manual = serializers.BooleanField(help_text="A person set it, so no event changes it.")


class OwnersSerializer(_ValueSerializer):
    names = serializers.ListField(child=serializers.CharField())


class MeaningSerializer(_ValueSerializer):
    text = serializers.CharField()


class CatalogEntrySerializer(serializers.Serializer[Any]):
    owners = OwnersSerializer(allow_null=True, help_text="A column without its own has its dataset's.")
    definition = MeaningSerializer(allow_null=True)
