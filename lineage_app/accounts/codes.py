"""One-time codes that a person reads out or writes down."""

import base64
import re
import secrets
import textwrap

from tieout_engine.digests import sha256


def new_code() -> str:
    return "-".join(textwrap.wrap(base64.b32encode(secrets.token_bytes(10)).decode().lower(), 4))


def code_sha256(typed: str) -> str:
    """A code has 80 random bits, so a fast hash is enough. Case, spaces and hyphens do not count."""
    return sha256(re.sub(r"[\s-]", "", typed).lower().encode())
