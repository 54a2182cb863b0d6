"""Builds links that keep the current query string."""

from django.http import HttpRequest


def address_with(request: HttpRequest, **changes: object) -> str:
    """Returns the request's query string with some parameters changed. None removes one."""
    parameters = request.GET.copy()
    for name, value in changes.items():
        parameters.setlist(name, [] if value is None else [str(value)])
    return f"?{parameters.urlencode()}"
