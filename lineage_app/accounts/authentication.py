from collections.abc import Callable
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS
from django.http import HttpRequest
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from lineage_app.accounts.limited_routes import check_route
from lineage_app.accounts.models import Token, User
from lineage_app.core.database.compiled import compiled
from tieout_engine.digests import sha256

_OF_A_TOKEN, _OF_A_USER = ([field.attname for field in model._meta.concrete_fields] for model in (Token, User))


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        scheme, _, secret = get_authorization_header(request).partition(b" ")
        if scheme.lower() != b"bearer":
            return None
        if (token := _usable_token(sha256(secret.strip()))) is None:
            raise AuthenticationFailed("This token is unknown or revoked, or its owner is deactivated.")
        if token.has_expired:
            raise AuthenticationFailed(f"This token expired at {token.expires_at:%Y-%m-%d %H:%M %Z}. Create another.")
        if token.user.has_expired:
            raise AuthenticationFailed(f"The access of this token's owner ended with {token.user.last_day}.")
        if token.user.has_lapsed:
            raise AuthenticationFailed("This token works again once its owner signs in through the identity provider.")
        token.user.namespaces = tuple(token.namespaces)
        check_route(request._request, token.user)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def _usable_token(secret_sha256: str) -> Token | None:
    for row in _token_rows()(secret_sha256):
        token = Token.from_db(DEFAULT_DB_ALIAS, _OF_A_TOKEN, row[: len(_OF_A_TOKEN)])
        token.user = User.from_db(DEFAULT_DB_ALIAS, _OF_A_USER, row[len(_OF_A_TOKEN) :])
        return token
    return None


@cache
def _token_rows() -> Callable[[str], list[tuple[Any, ...]]]:
    usable = Token.objects.filter(revoked_at=None, user__is_active=True)
    columns = *_OF_A_TOKEN, *(f"user__{name}" for name in _OF_A_USER)
    return compiled(lambda digest: usable.filter(secret_sha256=digest).values_list(*columns))


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def signed_in(request: HttpRequest | Request) -> User:
    """Returns the user behind a request that has passed authentication."""
    assert isinstance(request.user, User), "only sign-in and the health check are open without credentials"
    return request.user
