"""Takes passwords and keys out of an event before it is written for good."""

import json
import re
from typing import Any

from tieout_engine.formats.json_text import as_utf8
from tieout_engine.text import MASK

_SECRET_NAME = r"(?:password|passwd|pwd|secret|(?:secret|access|api|private)[._-]?key|(?:access|auth)[._-]?token)"
_HINTS = (b"passw", b"pwd", b"secret", b"token", b"@")
_HINTS_OF_A_KEY = (b"access", b"accountkey", b"api_key", b"api-key", b"api.key", b"apikey", b"private")
_NAMED = re.compile(rf"{_SECRET_NAME}\Z", re.IGNORECASE)
_IN_AUTHORITY = re.compile(r"(://[^\s:/@]{0,256}:)[^\s/]{1,256}(?=@)")
_IN_OPTIONS = re.compile(rf"([;?&][\w.-]{{0,40}}(?:{_SECRET_NAME}|accountkey)=)[^\s;&'\"]+", re.IGNORECASE)


def masked(content: bytes, document: dict[str, Any]) -> dict[str, Any] | None:
    """The document without its secrets, or None if it has none."""
    lowered = as_utf8(content).lower()
    if not any(hint in lowered for hint in _HINTS + (_HINTS_OF_A_KEY if b"key" in lowered else ())):
        return None
    clean: dict[str, Any] = without_secrets(document)
    return None if clean == document else clean


def as_bytes(document: dict[str, Any]) -> bytes:
    return json.dumps(document).encode()


def without_secrets(value: Any) -> Any:
    if isinstance(value, str):
        if "://" in value:
            value = _IN_AUTHORITY.sub(rf"\1{MASK}", value)
        return _IN_OPTIONS.sub(rf"\1{MASK}", value) if "=" in value else value
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    if not isinstance(value, dict):
        return value
    # Parameters and environment variables come as {"key" or "name": …, "value": …}.
    names = {"value": str(value.get("key") or value.get("name"))}
    return {
        key: MASK
        if isinstance(item, str) and item and _NAMED.search((names.get(key) or key)[-40:])
        else without_secrets(item)
        for key, item in value.items()
    }
