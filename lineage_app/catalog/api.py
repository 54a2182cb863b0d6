from typing import Any

from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.accounts.roles import Ability
from lineage_app.catalog import actions, serializers
from lineage_app.catalog.queries import Subject, entry_of
from lineage_app.core.errors import NotFound
from lineage_app.core.web.api_views import EndpointSet, operation
from lineage_app.core.web.serializers import NameSerializer
from lineage_app.graph.aliases import find_dataset
from lineage_app.graph.keys import name_key
from lineage_app.graph.models import Job
from tieout_engine.names import Name
from tieout_engine.text import quoted

_ENTRY = serializers.CatalogEntrySerializer


class CatalogViewSet(EndpointSet):
    @operation(query=serializers.DatasetOrColumnQuery, reply=_ENTRY)
    def dataset(self, request: Request) -> object:
        """The owners and the definition of a dataset, or of one of its columns."""
        asked = self.query()
        return _entry(_find("dataset", asked), asked["column"])

    @operation(needs=Ability.EDIT_CATALOG, body=serializers.DatasetNotesSerializer, reply=_ENTRY)
    def describe_dataset(self, request: Request) -> object:
        """Set them, whatever events say. One that is left out stays, and an empty one is taken back."""
        return self._describe("dataset")

    @operation(query=NameSerializer, reply=_ENTRY)
    def job(self, request: Request) -> object:
        """The owners and the definition of a job."""
        return _entry(_find("job", self.query()), "")

    @operation(needs=Ability.EDIT_CATALOG, body=serializers.JobNotesSerializer, reply=_ENTRY)
    def describe_job(self, request: Request) -> object:
        """Set them, whatever events say. One that is left out stays, and an empty one is taken back."""
        return self._describe("job")

    def _describe(self, noun: str) -> object:
        body = self.body()
        subject, column = _find(noun, body), body.get("column", "")
        notes = {"owners": body.get("owners"), "definition": body.get("definition")}
        actions.describe(subject, column, **notes, actor=signed_in(self.request))
        return _entry(subject, column)


def _find(noun: str, asked: dict[str, Any]) -> Subject:
    name = Name(asked["namespace"], asked["name"])
    if found := Job.objects.filter(key=name_key(name)).first() if noun == "job" else find_dataset(name):
        return found
    raise NotFound(f"No event has named the {noun} {quoted(name.name)} in {quoted(name.namespace)}.")


def _entry(subject: Subject, column: str) -> object:
    entry = entry_of(subject)
    return {"owners": entry.owners(column) or None, "definition": entry.definition(column) or None}


urlpatterns = [
    CatalogViewSet.route("catalog/dataset", "api-catalog-dataset", get="dataset", post="describe_dataset"),
    CatalogViewSet.route("catalog/job", "api-catalog-job", get="job", post="describe_job"),
]
