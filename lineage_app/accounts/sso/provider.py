"""The OIDC code flow, with PKCE. Authlib checks the state, and the ID token's signature, issuer, audience and nonce."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from lineage_app.accounts.provider_settings import Provider
from lineage_app.core.errors import NotAllowed, NotFound

TIMEOUT_SECONDS = 10
logger = logging.getLogger(__name__)


def configuration() -> Provider:
    if not settings.TIEOUT_OIDC:
        raise NotFound("Single sign-on is not set up on this server.")
    return settings.TIEOUT_OIDC


def authorization_address(request: HttpRequest, *, state: str, afresh: bool) -> str:
    client, back = _client(configuration()), request.build_absolute_uri(reverse("sso-return"))
    # Providers differ in which of the two they obey, and `max_age` obliges them to send `auth_time`.
    demands = {"prompt": "login", "max_age": "0"} if afresh else {}
    with _failures_explained():
        return str(client.authorize_redirect(request, back, state=state, **demands).url)


def fetch_claims(request: HttpRequest) -> dict[str, Any]:
    """Returns the checked ID token of someone who has just come back, with UserInfo if it lists no groups."""
    client = _client(configuration())
    with _failures_explained():
        token = client.authorize_access_token(request)
        if "id_token" not in token:
            raise ValueError("The reply has no ID token.")
        claims = dict(token["userinfo"])
        if configuration().groups_in(claims) is not None or "userinfo_endpoint" not in client.load_server_metadata():
            return claims
        info = dict(client.userinfo(token=token))
        if info.get("sub") != claims["sub"]:
            raise ValueError("UserInfo is about another subject.")
        # Only the signed token says when they signed in. The rest is UserInfo's, whose claims are the fuller.
        return claims | info | {name: claims.get(name) for name in ("auth_time", "iat")}


@cache
def _client(provider: Provider) -> Any:
    from authlib.integrations.django_client import OAuth  # here, so that no process loads it to start

    return OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        issuer=provider.issuer,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": provider.scopes, "code_challenge_method": "S256", "default_timeout": TIMEOUT_SECONDS},
    )


@contextmanager
def _failures_explained() -> Iterator[None]:
    from authlib.common.errors import AuthlibBaseError

    try:
        yield
    except OSError as error:
        logger.warning("The identity provider cannot be reached: %r", error)
        raise NotAllowed("The identity provider cannot be reached. Try again in a moment.") from error
    except (AuthlibBaseError, ValueError, RuntimeError) as error:
        logger.warning("The identity provider's answer was not taken: %r", error)
        raise NotAllowed("The identity provider did not confirm who you are. Try again.") from error
