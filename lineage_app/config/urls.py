"""The URL map, which gathers each app's `api`, and its `urls` or else its `views`."""

from csp.constants import UNSAFE_INLINE
from csp.decorators import csp_update
from django.contrib.auth.decorators import login_required
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from lineage_app.config.apps import find_rooms
from lineage_app.core.web.api_views import NoSuchRoute

# Swagger UI styles its elements inline, and has its icons in its stylesheet.
_for_swagger = csp_update({"style-src": [UNSAFE_INLINE], "img-src": ["data:"]})
api_docs = _for_swagger(SpectacularSwaggerSplitView.as_view(url_name="api-schema"))

handler500 = "lineage_app.config.operations.load_limits.handle_server_error"
urlpatterns = [
    *(path("api/v1/", include(module)) for module in find_rooms("api")),
    path("api/v1/schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/docs", login_required(api_docs), name="api-docs"),
    re_path(r"^api/", NoSuchRoute.as_view(), name="api-no-such-route"),
    *(path("", include(module)) for module in find_rooms("urls", "views")),
]
