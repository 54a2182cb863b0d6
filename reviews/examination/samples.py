"""Draws samples that anyone can draw again from the seed and the exported rows.

The method rests on SHA-256 and exact arithmetic alone. Never change it: recorded samples would no longer repeat.
"""

import hashlib
from bisect import bisect_right
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate, count

from lineage_app.proofs.rows.queries import SourceRows
from tieout_engine import money
from tieout_engine.errors import BadInput

MAX_SIZE = 1000
# Rows are added up in runs of this length first, so that only the runs with a hit are read row by row.
BLOCK = 256


def at_random(seed: str, size: int, population: int) -> list[int]:
    drawn: dict[int, None] = {}
    draws = count()
    while len(drawn) < size:
        drawn[_number(seed, next(draws)) % population] = None
    return list(drawn)


def by_monetary_unit(seed: str, size: int, rows: SourceRows) -> tuple[list[int], Decimal]:
    """Returns the rows at evenly spaced points along the unsigned contributions, and the total of those."""
    blocks = rows.sizes_by_block(BLOCK)
    if not (value := money.total(blocks)):
        raise BadInput("Every contribution to this line is zero. Draw at random.", field="method")
    starts = list(accumulate(map(Fraction, blocks), initial=Fraction(0)))
    offset = Fraction(_number(seed, 0), 2**256)
    points = [(offset + step) * Fraction(value) / size for step in range(size)]
    hit = [bisect_right(starts, point) - 1 for point in points]
    ends = {
        block: list(accumulate(sizes, lambda so_far, each: money.total([so_far, each])))
        for block, sizes in rows.sizes_within(set(hit), BLOCK).items()
    }
    within = zip(hit, points, strict=True)
    return [block * BLOCK + bisect_right(ends[block], at - starts[block], key=Fraction) for block, at in within], value


def _number(seed: str, draw: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}:{draw}".encode()).digest(), "big")
