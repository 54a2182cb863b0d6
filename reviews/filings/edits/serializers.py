from typing import Any

from rest_framework import serializers

from lineage_app.core.web.serializers import TextField
from reviews.filings.definitions import EditKind
from reviews.filings.edits.outcomes import State
from reviews.filings.edits.results import Result

STATES = [state.value for state in State if state != State.PENDING]


class NewExplanationSerializer(serializers.Serializer[Any]):
    text = TextField(label="Explanation", help_text="Why the values are right. It is filed with the report.")


class EditExplanationSerializer(NewExplanationSerializer):
    id = serializers.IntegerField()
    made_by = serializers.CharField()
    made_at = serializers.DateTimeField()


class EditOutcomeSerializer(serializers.Serializer[Result]):
    state = serializers.SerializerMethodField(help_text=", ".join(STATES))
    reason = serializers.CharField(help_text="Why it was not run.")
    filled_in = serializers.CharField(help_text="The formula, with each value that you may see.")
    explanation = EditExplanationSerializer(allow_null=True)

    def get_state(self, result: Result) -> str:
        return State.NOT_RUN if result.state == State.PENDING else result.state


class EditResultSerializer(EditOutcomeSerializer):
    id = serializers.CharField()
    kind = serializers.ChoiceField(EditKind.choices())
    formula = serializers.CharField()
    message = serializers.CharField()
    codes = serializers.ListField(child=serializers.CharField(), help_text="The filing's own lines that it uses.")
    pending = serializers.SerializerMethodField(
        help_text="It is `not_run` only until it is tested on the latest values."
    )
    as_signed = EditOutcomeSerializer(allow_null=True, help_text="At the first signature, if it has changed since.")

    def get_pending(self, result: Result) -> bool:
        return result.state == State.PENDING


class EditQuerySerializer(serializers.Serializer[Any]):
    state = serializers.RegexField(
        rf"^({'|'.join(STATES)})\Z", required=False, error_messages={"invalid": f"Use one of {', '.join(STATES)}."}
    )
