from django.urls import path
from rest_framework.request import Request

from lineage_app.accounts.authentication import signed_in
from lineage_app.core.web.api_views import Endpoint, operation
from reviews.owners.elements import elements_of, filings_in_view, lacking
from reviews.owners.serializers import DataElementSerializer, ElementsQuery


class DataElementsView(Endpoint):
    @operation(query=ElementsQuery, reply=DataElementSerializer(many=True))
    def get(self, request: Request) -> object:
        """The critical data elements: the columns that feed filed lines, and what each lacks."""
        reader, asked = signed_in(request), self.query()
        filings = filings_in_view(reader, asked["filing"], asked["line"])
        return lacking(elements_of(reader, filings, asked["line"]), asked["missing"])


urlpatterns = [path("data-elements", DataElementsView.as_view(), name="api-data-elements")]
