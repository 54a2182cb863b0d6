"""One-time codes that a person reads out or writes down."""

import base64
import re
import secrets
import textwrap

from tieout_engine.digests import sha256


def new_code() -> str:
    return "-".join(textwrap.wrap(base64.b32encode(secrets.token_bytes(10)).decode().lower(), 4))


def code_sha256(typed: str) -> str:
    """Returns a code's hash, ignoring case, spaces and hyphens. A fast hash is enough for 80 random bits."""
    return sha256(re.sub(r"[\s-]", "", typed).lower().encode())
