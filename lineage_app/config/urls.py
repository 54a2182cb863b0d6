"""The URL map, which gathers every app's API routes and pages."""

from csp.constants import UNSAFE_INLINE
from csp.decorators import csp_update
from django.contrib.auth.decorators import login_required
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from lineage_app.core.web.api import NoSuchRoute

APPS_WITH_API = [
    "lineage_app.journal.sealing",
    "lineage_app.snapshots",
    "lineage_app.graph",
    "lineage_app.findings",
    "lineage_app.ingest",
    "lineage_app.ingest.gaps",
    "lineage_app.ingest.backfill",
    "lineage_app.proofs.reconciliations",
    "lineage_app.proofs.replays",
    "lineage_app.proofs.items",
    "lineage_app.marquez",
    "lineage_app.config.operations",
    "reviews.proposals",
    "reviews.filings",
    "reviews.filings.filed_files",
    "reviews.filings.ledger",
    "reviews.examination",
    "reviews.changes",
    "reviews.changes.corrections",
    "reviews.signoff",
    "reviews.evidence",
    "reviews.evidence.integrity",
    "reviews.evidence.retention",
    "reviews.pages",
]
PAGES = [
    "lineage_app.accounts.urls",
    "lineage_app.snapshots.views",
    "lineage_app.ingest.gaps.views",
    "lineage_app.ingest.backfill.views",
    "lineage_app.proofs.reconciliations.views",
    "lineage_app.proofs.replays.views",
    "lineage_app.proofs.items.views",
    "lineage_app.config.operations.views",
    "reviews.proposals.views",
    "reviews.filings.urls",
    "reviews.filings.filed_files.views",
    "reviews.filings.ledger.views",
    "reviews.examination.views",
    "reviews.changes.urls",
    "reviews.changes.corrections.views",
    "reviews.signoff.views",
    "reviews.evidence.views",
    "reviews.evidence.integrity.views",
    "reviews.evidence.retention.views",
    "reviews.pages.urls",
]

# Swagger UI styles its elements inline, and has its icons in its stylesheet.
_for_swagger = csp_update({"style-src": [UNSAFE_INLINE], "img-src": ["data:"]})
api_docs = _for_swagger(SpectacularSwaggerSplitView.as_view(url_name="api-schema"))

handler500 = "lineage_app.config.operations.load_limits.handle_server_error"
urlpatterns = [
    *(path("api/v1/", include(f"{app}.api")) for app in APPS_WITH_API),
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/docs", login_required(api_docs), name="api-docs"),
    re_path(r"^api/", NoSuchRoute.as_view(), name="api-no-such-route"),
    *(path("", include(module)) for module in PAGES),
]
