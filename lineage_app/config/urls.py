from csp.constants import SELF, UNSAFE_INLINE
from csp.decorators import csp_update
from django.contrib.auth.decorators import login_required
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from lineage_app.web import views
from lineage_app.web.api import NoSuchRoute

# Swagger UI styles its elements inline.
api_docs = csp_update({"style-src": [SELF, UNSAFE_INLINE]})(SpectacularSwaggerSplitView.as_view(url_name="api-schema"))

urlpatterns = [
    path("healthz", views.health, name="health"),
    path("api/v1/", include("lineage_app.snapshots.api")),
    path("api/v1/", include("lineage_app.graph.api")),
    path("api/v1/", include("lineage_app.ingest.api")),
    path("api/v1/", include("reviews.filings.api")),
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/docs", login_required(api_docs), name="api-docs"),
    re_path(r"^api/", NoSuchRoute.as_view(), name="api-no-such-route"),
    path("", include("lineage_app.accounts.views")),
    path("", include("reviews.filings.urls")),
    path("", include("reviews.pages.urls")),
]
