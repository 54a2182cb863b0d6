"""Finds the cells that meet a criterion of SUMIFS or COUNTIFS. The library is asked about all but plain equality."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

from tieout_engine.workbooks.addresses import Area
from tieout_engine.workbooks.book import Cells, Error, Value
from tieout_engine.workbooks.calculation import Calculation
from tieout_engine.workbooks.trees import Ref, call, literal

# Each of so many values is given its own power of two, so that one SUMIFS says exactly which of them match.
_BITS = 50
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)")
_WORD = re.compile(r"(?!(true|false)$)[^\W\d][^*?~]*")


class Criteria:
    def __init__(self, calculation: Calculation) -> None:
        self._tested = cache(lambda area: _Tested(calculation, area))

    def matching(self, pairs: Iterable[tuple[Area, Value]]) -> list[int]:
        """Returns the positions, counted column by column from 0, at which every range meets its criterion."""
        first, *others = sorted((self._tested(area).meeting(criterion) for area, criterion in pairs), key=len)
        return sorted(first.intersection(*others))


class _Tested:
    """Holds the distinct values of a range, each with its positions."""

    def __init__(self, calculation: Calculation, area: Area) -> None:
        self.calculation = calculation
        self.positions: dict[tuple[type, Value], list[int]] = defaultdict(list)
        for position, value in enumerate(calculation.values_in(area)):
            self.positions[type(value), value].append(position)
        self.equal: dict[object, list[int]] = defaultdict(list)
        for (_, value), positions in self.positions.items():
            self.equal[_plain(value)] += positions
        self.has_numbers = any(type(each) is float for each in self.equal)
        self._found: dict[tuple[type, Value], frozenset[int]] = {}

    def meeting(self, criterion: Value) -> frozenset[int]:
        if (key := (type(criterion), criterion)) not in self._found:
            wanted = _plain(0.0 if criterion is None else criterion)
            # Text that starts with a digit, such as 1-2, may be taken for a date.
            is_word = type(wanted) is str and _WORD.fullmatch(
                wanted if self.has_numbers else re.sub(r"^\d", "x", wanted)
            )
            is_plain = is_word or type(wanted) is float
            self._found[key] = frozenset(self.equal.get(wanted, ()) if is_plain else self._asked(criterion))
        return self._found[key]

    def _asked(self, criterion: Value) -> Iterable[int]:
        given = literal(criterion)
        sums = self.calculation.evaluate([call("SUMIFS", bits, values, given) for values, bits in self._listed])
        masks = [int(each) if type(each) is float else 0 for each in sums]
        met = (each for n, each in enumerate(self.positions.values()) if masks[n // _BITS] >> n % _BITS & 1)
        return (position for each in met for position in each)

    @cached_property
    def _listed(self) -> list[tuple[Ref, Ref]]:
        values = [value for _, value in self.positions]
        bits = [float(1 << n % _BITS) for n in range(len(values))]
        sheet = self.calculation.book.add(Cells({1: [None, *values], 2: [None, *bits]}))
        self.calculation.load([Area(sheet, 1, 1, len(values), 2)])
        spans = (Area(sheet, top, 1, min(top + _BITS - 1, len(values)), 2) for top in range(1, len(values) + 1, _BITS))
        return [(Ref(each.part(0, 1)), Ref(each.part(0, 2))) for each in spans]


def _plain(value: Value) -> object:
    """Returns what a value is compared as: without case, and as a number if it spells one."""
    if isinstance(value, bool | Error):
        return (value,)
    return (float(value) if _NUMBER.fullmatch(value) else value.lower()) if isinstance(value, str) else value
