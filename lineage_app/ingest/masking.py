"""Masks a stored event for its reader."""

import json

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability
from lineage_app.core.web.secrets import masker
from lineage_app.formats.secrets.errors import without_error_text
from tieout_engine.formats import json_text


def masked_content(content: bytes, reader: User) -> bytes:
    """Returns the stored bytes, unless they hold a secret, or an error that this reader may not see."""
    content = masker().stored(content)
    if reader.can(Ability.UNMASK):
        return content
    document = json_text.read_accepted(content)
    return content if (shown := without_error_text(document)) == document else json.dumps(shown).encode()
