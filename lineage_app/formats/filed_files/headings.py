"""Recognises what a column's heading, or a label in a title, says that its cells hold."""

import re
from functools import lru_cache

from lineage_app.formats.tables.sheets import normalised

ROWS_BEFORE_HEADER = 50
_ROLES = {
    "code": r"((line|item|mdrm) )?code|mdrm( (no|number|id|item))?|concept",
    "period": r"((call|report|reporting|as of) )?date|(reporting )?period( end( date)?)?|quarter end|as of",
    "filer": r"(legal |reporting )?entity( (id|code|name))?|(bank|filer)( id)?|bank rssd identifier|(id ?)?rssd( id)?",
    "unit": r"units?|scale",
    "rounding": r"rounded to",
    "currency": r"currency|ccy",
    "caption": r"caption|title|description|short definition",
    "label": r"(line|item)( (no|number|item))?|no|(call )?schedule|last update|status|notes?|comments?",
}


def role_of(heading: str) -> str:
    """Returns what a heading stands for, such as "code" or "period". It is empty for any other heading."""
    return _role_of_start(heading[:200])  # so that the cache keeps no long cell


@lru_cache(maxsize=1024)
def _role_of_start(heading: str) -> str:
    words = "no" if heading == "#" else normalised(heading)
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words)), "")
