"""Encryption under keys that the database does not hold, so that it and its backups reveal nothing."""

import base64
import zlib

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac


def cipher(purpose: str, seed: str | bytes = "key", *, server_key: str | None = None) -> Fernet:
    """Derives a cipher for one purpose from `seed` and the server's secret key. What is stored depends on all three."""
    return Fernet(base64.urlsafe_b64encode(salted_hmac(purpose, seed, server_key, algorithm="sha256").digest()))


class BrowserSecret:
    """Encrypts under a secret that only the browser holds."""

    def __init__(self, secret: str | bytes) -> None:
        self.digest = salted_hmac(f"{__name__}.digest", secret, algorithm="sha256").hexdigest()
        self._cipher = cipher(f"{__name__}.key", secret)

    def encrypt(self, content: bytes) -> bytes:
        return self._cipher.encrypt(zlib.compress(content))

    def decrypt(self, stored: bytes | memoryview) -> bytes:
        return zlib.decompress(self._cipher.decrypt(bytes(stored)))
