"""Makes random formulas, each with the amount and the contributions that it has to give."""

import operator
import random
from fractions import Fraction

from tests.engine.office.books import Book
from tests.engine.office.oracle import LOANS, NOTHING, RATE_OF, deposited, lent, money, over_loans, total

COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "<>": operator.ne}
# Nearer than this, floating point or a nudge could take the other branch, and either answer would be right.
MARGIN = Fraction(1, 2)


class Generator:
    def __init__(self, seed, count):
        self.chance, self.book, self.steps, self.expected = random.Random(seed), Book(), 0, {}
        # None is repeated, or the line between two that are alike would differ from its neighbours.
        for number, (formula, amount) in enumerate(dict(self.amount(3) for _ in range(count)).items()):
            self.expected[f"line_{number}"] = amount
            self.book.line(f"line_{number}", f"={formula}")

    def amount(self, depth):
        if depth == 0 or self.chance.random() < 0.15:
            return self.chance.choice([self.sumifs, self.sumifs, self.sumproduct, self.whole, self.looked_up])()
        makers = [self.added, self.added, self.scaled, self.rounded, self.extreme, self.branch, self.in_a_cell]
        return self.chance.choice(makers)(depth - 1)

    def condition(self):
        """Returns a column, a comparison, a value as a formula has it, and the same test in Python."""
        column = self.chance.choice(["kind", "region", "currency", "grade"])
        value = self.chance.choice([getattr(each, column) for each in LOANS if getattr(each, column)])
        sign = self.chance.choice(list(COMPARISONS) if column == "grade" else ["=", "=", "<>"])
        compare = COMPARISONS.get(sign, operator.eq)
        if column == "grade":
            return column, sign, value, lambda loan: compare(loan.grade, value)
        return column, sign, f'"{value}"', lambda loan: compare((getattr(loan, column) or "").lower(), value.lower())

    def sumifs(self):
        column, conditions = self.column(), [self.condition() for _ in range(self.chance.randint(1, 3))]
        criteria = ",".join(f'[{name}],"{sign}"&{value}' for name, sign, value, _ in conditions)
        formula = f"SUMIFS([{column}],{criteria})" if conditions[1:] else f"SUMIF({criteria},[{column}])"
        return formula, lent(lambda loan: all(test(loan) for *_, test in conditions), column)

    def sumproduct(self):
        column, (name, sign, value, test) = self.column(), self.condition()
        joint = self.chance.choice("*,")
        formula = f"SUMPRODUCT(--([{name}]{sign}{value}){joint}[{column}]{joint}[weight])"
        return formula, over_loans(lambda loan: money(loan, column) * loan.weight, filter(test, LOANS))

    def whole(self):
        column = self.column()
        sums = [(f"SUBTOTAL(9,[{column}])", lent(column=column)), ("SUM([deposits.amount])", deposited())]
        return self.chance.choice([*sums, ("SUM(loans!H:H)", lent())])

    def looked_up(self):
        loan = self.chance.choice(LOANS)
        formulas = [f"VLOOKUP({loan.id},loans!$A:$I,9,FALSE)", f"INDEX([allowance],MATCH({loan.id},[id],0))"]
        return self.chance.choice(formulas), money(loan, "allowance")

    def column(self):
        return self.chance.choice(["amount", "amount", "allowance"])

    def added(self, depth):
        (left, a), (right, b) = self.amount(depth), self.amount(depth)
        sums = [(f"({left}+{right})", a + b), (f"({left}-{right})", a - b), (f"SUM({left},-{right})", total([a, -b]))]
        return self.chance.choice(sums)

    def scaled(self, depth):
        (formula, amount), currency = self.amount(depth), self.chance.choice(list(RATE_OF))
        rates = [("0.35", "0.35"), ("20%", "0.2"), ("(1-0.15)", "0.85"), ("3", 3)]
        text, rate = self.chance.choice([*rates, (f'VLOOKUP("{currency}",rates!$A:$B,2,FALSE)', RATE_OF[currency])])
        products = [(f"({text}*{formula})", amount * rate), (f"({formula}/{text})", amount / rate)]
        return self.chance.choice(products)

    def rounded(self, depth):
        (formula, amount), places = self.amount(depth), self.chance.choice([-2, 0, 2])
        is_near_a_half = abs(amount.value * Fraction(10) ** places % 1 - Fraction(1, 2)) < 1e-4
        return (formula, amount) if is_near_a_half else (f"ROUND({formula},{places})", round(amount, places))

    def extreme(self, depth):
        (left, a), (right, b) = self.amount(depth), self.chance.choice([self.amount(depth), ("0", NOTHING)])
        if abs(a.value - b.value) < MARGIN:
            return left, a
        return self.chance.choice([(f"MAX({left},{right})", max(a, b)), (f"MIN({left},{right})", min(a, b))])

    def branch(self, depth):
        (tested, amount), (left, a), (right, b) = self.amount(0), self.amount(depth), self.amount(depth)
        limit = self.chance.choice([100, 10_000, 50_000])
        if abs(amount.value - limit) < MARGIN:
            return left, a
        return f"IF({tested}>{limit},{left},{right})", a if amount.value > limit else b

    def in_a_cell(self, depth):
        formula, amount = self.amount(depth)
        self.steps += 2
        self.book.put("work", **{f"A{self.steps}": f"={formula}"})
        return f"work!$A${self.steps}", amount
