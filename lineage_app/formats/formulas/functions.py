"""The functions and operators that need all of their arguments."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from decimal import Context
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

from lineage_app.formats.formulas.trees import Value
from lineage_app.formats.formulas.values import MAX_BITS, NotRun, bounded, comparable, day, number, text, truth, whole

ANY = sys.maxsize
# For roots, which no fraction holds.
_ROOTS = Context(prec=60)


class Function(NamedTuple):
    work: Callable[..., Any]
    # Converts each argument. The last one also converts any further arguments.
    takes: Sequence[Callable[[Value], Any]]
    least: int = 1
    most: int = 1

    def apply(self, arguments: Sequence[Value]) -> Value:
        last = len(self.takes) - 1
        try:
            result = self.work(*(self.takes[min(n, last)](each) for n, each in enumerate(arguments)))
        except ZeroDivisionError:
            raise NotRun("It divides by zero.") from None
        return bounded(Fraction(result) if type(result) is int else result)


def _to_places(to_whole: Callable[[Fraction], int]) -> Function:
    def work(amount: Fraction, places: int = 0) -> Fraction:
        scale = Fraction(10) ** max(min(places, 100), -100)
        return to_whole(abs(amount) * scale) / scale * (-1 if amount < 0 else 1)

    return Function(work, [number, whole], most=2)


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) * (base.numerator.bit_length() + base.denominator.bit_length()) > MAX_BITS:
        raise NotRun("A number in it has too many digits.")
    if exponent.denominator == 1 or not base:
        return base ** math.floor(exponent) if base or exponent <= 0 else base
    if base < 0:
        raise NotRun("It takes the root of a negative number.")
    return Fraction(_ROOTS.power(*(_ROOTS.divide(*each.as_integer_ratio()) for each in (base, exponent))))


def _character(code: int) -> str:
    if not 0 < code < 256:
        raise NotRun("Char takes a number from 1 to 255.")
    return chr(code)


def _folded(step: Callable[[Any, Any], Any], takes: Callable[[Value], Any] = number) -> Function:
    return Function(lambda *each: reduce(lambda a, b: bounded(step(a, b)), each), [takes], most=ANY)


def _comparison(holds: Callable[[Any, Any], bool]) -> Function:
    return Function(lambda left, right: holds(*comparable(left, right)), [lambda value: value], 2, 2)


_SIGNS = {"=": "eq", "<>": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
FUNCTIONS = {
    **{sign: _comparison(getattr(operator, name)) for sign, name in _SIGNS.items()},
    **dict.fromkeys(("+", "sum"), _folded(operator.add)),
    "-": Function(operator.neg, [number]),
    "*": _folded(operator.mul),
    "/": Function(lambda divisor: 1 / divisor, [number]),
    **dict.fromkeys(("^", "power"), Function(_power, [number], 2, 2)),
    **dict.fromkeys(("&", "concatenate"), _folded(operator.add, text)),
    "not": Function(operator.not_, [truth]),
    "xor": _folded(operator.xor, truth),
    "abs": Function(abs, [number]),
    "min": _folded(min),
    "max": _folded(max),
    **dict.fromkeys(
        ("avg", "average"), Function(lambda *each: _folded(operator.add).work(*each) / len(each), [number], most=ANY)
    ),
    "round": _to_places(lambda size: math.floor(size + Fraction(1, 2))),
    "roundup": _to_places(math.ceil),
    **dict.fromkeys(("rounddown", "trunc", "truncate"), _to_places(math.floor)),
    "int": Function(math.floor, [number]),
    "mod": Function(operator.mod, [number], 2, 2),
    "sign": Function(lambda amount: (amount > 0) - (amount < 0), [number]),
    "sqrt": Function(lambda amount: _power(amount, Fraction(1, 2)), [number]),
    "value": Function(Fraction, [number]),
    **{f"{part}of": Function(operator.attrgetter(part), [day]) for part in ("year", "month", "day")},
    "len": Function(len, [text]),
    "upper": Function(str.upper, [text]),
    "lower": Function(str.lower, [text]),
    "trim": Function(lambda words: " ".join(words.split()), [text]),
    "left": Function(lambda words, count=1: words[: max(count, 0)], [text, whole], most=2),
    "right": Function(lambda words, count=1: words[max(len(words) - count, 0) :], [text, whole], most=2),
    "mid": Function(lambda words, start, count: words[max(start - 1, 0) :][: max(count, 0)], [text, whole], 3, 3),
    "exact": Function(operator.eq, [text], 2, 2),
    "char": Function(_character, [whole]),
}
# These are in `evaluation`, since they can do without an argument. Each has its least and most arguments.
EXISTENCE = {"exists": (1, 1), "existsnonnil": (1, 1), "existsnonempty": (1, 1), "existingof": (1, ANY)}
ARGUMENTS = {"if": (2, 3), "and": (1, ANY), "or": (1, ANY), **EXISTENCE}
ARGUMENTS |= {name: (each.least, each.most) for name, each in FUNCTIONS.items()}
PERIOD_END = "context.periodenddate"
# These are in `entities`, since they depend on whose filing it is.
ENTITY, IS_PARENT, OVER_SUBSIDIARIES = "context.entity", "context.isparent", "sumofsubsidiaries"
ARGUMENTS[OVER_SUBSIDIARIES] = 1, 1
