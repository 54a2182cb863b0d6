from csp.constants import UNSAFE_INLINE
from csp.decorators import csp_update
from django.contrib.auth.decorators import login_required
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from lineage_app.web.api import NoSuchRoute

WITH_API = [
    *("lineage_app.snapshots", "lineage_app.graph", "lineage_app.findings", "lineage_app.ingest"),
    "lineage_app.marquez",
    *("lineage_app.reconciliations", "lineage_app.replays", "reviews.filings", "reviews.examination", "reviews.ledger"),
    *("reviews.proposals", "reviews.changes", "reviews.signoff", "reviews.pages"),
    *("lineage_app.gaps", "lineage_app.backfill", "reviews.filed_files", "reviews.mending"),
    *("lineage_app.items", "lineage_app.sealing", "reviews.evidence", "reviews.integrity"),
    *("reviews.retention", "lineage_app.operations"),
]
PAGES = [
    *("lineage_app.accounts.views", "lineage_app.snapshots.views", "lineage_app.findings.views"),
    *("lineage_app.reconciliations.views", "lineage_app.replays.views"),
    *("reviews.filings.urls", "reviews.examination.urls", "reviews.ledger.views", "reviews.pages.urls"),
    *("reviews.proposals.views", "reviews.changes.urls", "reviews.signoff.views"),
    *("lineage_app.gaps.views", "lineage_app.backfill.views", "reviews.filed_files.views", "reviews.mending.views"),
    *("lineage_app.items.views", "reviews.evidence.views", "reviews.integrity.views"),
    *(f"lineage_app.accounts.{part}_views" for part in ("sign_in", "sso", "totp", "access", "limit")),
    *("reviews.retention.views", "lineage_app.operations.views"),
]

# Swagger UI styles its elements inline, and has its icons in its stylesheet.
_for_swagger = csp_update({"style-src": [UNSAFE_INLINE], "img-src": ["data:"]})
api_docs = _for_swagger(SpectacularSwaggerSplitView.as_view(url_name="api-schema"))

handler500 = "lineage_app.operations.shedding.failed"
urlpatterns = [
    *(path("api/v1/", include(f"{app}.api")) for app in WITH_API),
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/docs", login_required(api_docs), name="api-docs"),
    re_path(r"^api/", NoSuchRoute.as_view(), name="api-no-such-route"),
    *(path("", include(module)) for module in PAGES),
]
