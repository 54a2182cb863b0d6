"""The mapping of accounts to lines, and the balances that it gives, in the form in which they are stored."""

from decimal import Decimal
from functools import cached_property

from msgspec import Struct

from lineage_app.core.batches import grouped
from lineage_app.formats.ledger.columns import Options
from lineage_app.formats.ledger.mappings import MappedLine
from tieout_engine import money
from tieout_engine.names import Name


class AccountMap(Struct, frozen=True, dict=True):
    """Holds which accounts go into each line, and the dataset that has each period's trial balance, if one does."""

    lines: list[MappedLine] = []
    dataset: Name | None = None
    options: Options = Options()

    @cached_property
    def by_code(self) -> dict[str, list[MappedLine]]:
        return dict(grouped(self.lines, lambda line: line.code))

    def tolerance(self, code: str) -> Decimal:
        return self.by_code[code][0].tolerance or money.ZERO

    def accounts_in_words(self, code: str) -> str:
        return " + ".join(f"{'; '.join(each.accounts)} ({each.sign})" for each in self.by_code.get(code, ()))


class Balance(Struct, array_like=True, frozen=True):
    """Holds what the ledger has for one line, with the line's sign. The amount is None without a trial balance."""

    amount: Decimal | None
    tolerance: Decimal
    accounts: int = 0
    # The id of an earlier trial balance, with which the line did not tie.
    differed_from: int | None = None


class Balances(Struct, frozen=True):
    lines: dict[str, Balance] = {}
    # How many accounts have a balance and reach no line, and what they come to.
    unmapped: int = 0
    unmapped_balance: Decimal = money.ZERO
    # How many of the mapping's accounts, ranges and prefixes match nothing.
    lacking: int = 0
