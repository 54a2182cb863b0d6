from typing import Any

from django.http import HttpRequest
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from lineage_app.accounts.limited_routes import check_route
from lineage_app.accounts.models import Token, User
from lineage_app.accounts.roles import Ability
from lineage_app.common.digests import sha256


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        scheme, _, secret = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"bearer":
            return None
        usable = Token.objects.select_related("user").filter(revoked_at=None, user__is_active=True)
        try:
            token = usable.get(secret_sha256=sha256(secret.strip()))
        except Token.DoesNotExist:
            raise AuthenticationFailed("This token is unknown or revoked, or its owner is deactivated.") from None
        if token.has_expired:
            raise AuthenticationFailed(f"This token expired at {token.expires_at:%Y-%m-%d %H:%M %Z}. Create another.")
        if token.user.has_expired:
            raise AuthenticationFailed(f"The access of this token's owner ended with {token.user.last_day}.")
        token.user.namespaces = tuple(token.namespaces)
        check_route(request._request, token.user)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def signed_in(request: HttpRequest | Request, *, able_to: Ability | None = None) -> User:
    """The user behind a request. Naming an ability refuses early, before a body is read or a form is shown."""
    assert isinstance(request.user, User), "only sign-in and the health check are open without credentials"
    if able_to:
        request.user.require(able_to)
    return request.user
