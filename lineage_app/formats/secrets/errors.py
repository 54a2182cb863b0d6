"""Withholds the text of a run's error, which can quote a source row, from those not cleared for personal data."""

import re
from typing import Any

WITHHELD = "The message may quote a source row, so only those who are cleared for personal data see it."
_KIND = re.compile(r"(?:Compilation|Database|Runtime) Error\b|[\w.]{0,200}(?:Error|Exception)\b")
_KEPT = ("_producer", "_schemaURL", "programmingLanguage")


def kind_of_error(message: object) -> str:
    """Returns the exception's class, if the message starts with one, and says that the rest is withheld."""
    if kind := _KIND.match(str(message)):
        return kind[0] if kind[0] == message else f"{kind[0]}. {WITHHELD}"
    return WITHHELD


def without_error_text(document: Any) -> Any:
    """Returns a copy in which no `errorMessage` facet, wherever it is, has its message or its stack trace."""
    if isinstance(document, list):
        return [without_error_text(each) for each in document]
    if not isinstance(document, dict):
        return document
    copy = {key: without_error_text(each) for key, each in document.items()}
    if isinstance(facets := copy.get("facets"), dict):
        for name, facet in facets.items():
            members = facet if isinstance(facet, dict) else {"message": facet}
            if name == "errorMessage" or "stackTrace" in members:
                kept = {key: members[key] for key in _KEPT if key in members}
                facets[name] = kept | {"message": kind_of_error(members.get("message"))}
    return copy
