"""Parses an amount in a request or a form, where a point is the decimal mark. `notations.amounts` reads files."""

import re
import unicodedata
from decimal import Decimal

from tieout_engine import money
from tieout_engine.errors import BadInput
from tieout_engine.text import quoted

_PLAIN = re.compile(r"[+-]?[0-9]{1,26}(\.[0-9]{1,12})?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")


def read_plain(value: object) -> Decimal:
    """Parses an amount as a program sends it. Raises BadInput."""
    if isinstance(value, str | int | Decimal) and _PLAIN.fullmatch(text := str(value).strip()):
        return Decimal(text)
    raise BadInput(f"{quoted(value)} is not an amount. Write up to 26 digits and 12 decimals, such as 4218000.00.")


def read_typed(text: str, currency: str = "") -> Decimal:
    """Parses an amount as an accountant types it: 1,234.50 or (1,234.50), with the sign or code of `currency` alone."""
    bare = text.replace("−", "-")
    if currency:
        bare = re.sub(
            rf"\s*({re.escape(money.symbol_of(currency).strip())}|{re.escape(currency)})\s*", " ", bare, count=1
        )
        bare = re.sub(r"^\s*([+-]) ", r"\1", bare)
    bare = bare.strip()
    if bare.startswith("(") and bare.endswith(")"):
        bare = "-" + bare[1:-1].strip()
    try:
        return read_plain(bare.replace(",", "") if _GROUPED.fullmatch(bare) else bare)
    except BadInput:
        is_marked = currency and any(unicodedata.category(each) == "Sc" for each in bare)
        what = f"an amount in {money.name_of(currency)}" if is_marked else "an amount"
        raise BadInput(f"{quoted(text)} is not {what}. Write it like 1,234.50, or (1,234.50) if negative.") from None
