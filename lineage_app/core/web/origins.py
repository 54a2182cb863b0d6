"""The page that a form was shown on, and to whom. `{% csrf_token %}` puts it in every form, signed."""

from datetime import timedelta
from typing import NamedTuple

from django.core import signing
from django.http import HttpRequest

FIELD = "form-origin"
MAX_AGE = timedelta(days=30)


class Origin(NamedTuple):
    user_id: int
    page: str


def signed_origin(request: HttpRequest) -> str:
    """Returns the signed user and page. The answer to a POST has no address, so it passes on the form's origin."""
    earlier = origin_of(request)
    return signing.dumps([request.user.pk, earlier.page if earlier else request.get_full_path()], salt=__name__)


def origin_of(request: HttpRequest) -> Origin | None:
    try:
        return Origin(*signing.loads(request.POST.get(FIELD, ""), salt=__name__, max_age=MAX_AGE))
    except signing.BadSignature:
        return None


def is_page_form(request: HttpRequest) -> bool:
    return request.method == "POST" and not request.path.startswith("/api/")
