"""Encrypts authenticator secrets under the server's secret key, which the database does not hold."""

from cryptography.fernet import InvalidToken, MultiFernet
from django.conf import settings

from lineage_app.core.web.encryption import cipher


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(stored: str) -> str | None:
    """Returns the secret, or None if it was encrypted under a key that the server no longer has."""
    try:
        return _cipher().decrypt(stored).decode()
    except InvalidToken:
        return None


def _cipher() -> MultiFernet:
    keys = filter(None, (settings.SECRET_KEY, settings.TIEOUT_OLD_SECRET_KEY))
    return MultiFernet([cipher("authenticators", server_key=key) for key in keys])
