"""Puts together the terms of a CASE's arms. Arms that differ only in their numbers share a term."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from tieout_engine.sql.expressions import as_sql, branches_of
from tieout_engine.sql.parser import Declined
from tieout_engine.sql.terms.term import Guard, Term, TermKind, guarded
from tieout_engine.units import Measure

MAX_TERMS = 1000
# Their value is what is followed or declared, so they are alike only if that is the same.
_NAMED = (TermKind.COLUMN, TermKind.CONSTANT, TermKind.UNREACHABLE)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Paren, exp.Cast)


def check_count(terms: int) -> None:
    if terms > MAX_TERMS:
        raise Declined(f"An amount in the SQL has more than {MAX_TERMS:,} terms that differ in more than a rate.")


class Choice:
    """Merges the terms of the arms of a CASE, IF, COALESCE, GREATEST or LEAST."""

    def __init__(self, node: exp.Expr, measure: Callable[[exp.Expr], Measure]) -> None:
        self.measure, self.subject = measure, node.this if isinstance(node, exp.Case) else None
        if isinstance(node, exp.Case):
            self.conditions = [each.this for each in node.args["ifs"]]
        elif isinstance(node, exp.If):
            self.conditions = [node.this]
        else:
            earlier = [exp.paren(each) for each in branches_of(node)[:-1]]
            if isinstance(node, exp.Coalesce):
                self.conditions = [each.is_(exp.null()).not_() for each in earlier]
            else:
                self.subject, self.conditions = node, list(earlier)

    def terms(self, arms: Sequence[Sequence[Term]], around: tuple[Guard, ...]) -> Iterator[Term]:
        """Yields the terms of the whole, given those of each arm on its own and the guards `around` them all."""
        alike: dict[Hashable, dict[int, Term]] = defaultdict(dict)
        for number, arm in enumerate(arms):
            seen: Counter[Hashable] = Counter()
            for term in arm:
                seen[shape := self._shape(term)] += 1
                alike[shape, seen[shape]][number] = term
        check_count(len(alike))
        for terms in alike.values():
            term = self._merged(terms)
            yield replace(term, guards=(*around, *term.guards))

    @cached_property
    def _arm(self) -> Guard:
        """Returns a guard whose SQL gives the number of the arm that a row takes."""
        return Guard.of(self._choosing({n: exp.Literal.number(n) for n in range(len(self.conditions) + 1)}))

    def _merged(self, terms: dict[int, Term]) -> Term:
        first = next(iter(terms.values()))
        own = first.guards
        if any(term.guards != own for term in terms.values()):
            holds = self._choosing({n: exp.var(guarded("TRUE", term.guards)) for n, term in terms.items()})
            tables = self._arm.tables.union(*(guard.tables for term in terms.values() for guard in term.guards))
            own = (Guard(as_sql(holds), tables),)
        guards = (replace(self._arm, test=f" IN ({', '.join(map(str, terms))})"), *own)

        def of_each(parts: Sequence[exp.Expr]) -> exp.Expr:
            is_same = all(each == parts[0] for each in parts)
            return parts[0] if is_same else self._choosing(dict(zip(terms, parts, strict=True)))

        factors = list(map(of_each, zip(*(term.factors for term in terms.values()), strict=True)))
        divisors = map(of_each, zip(*(term.divisors for term in terms.values()), strict=True))
        value, sign = of_each([term.value for term in terms.values()]), first.sign
        if any(term.sign != sign for term in terms.values()):
            factors, sign = [*factors, of_each([exp.Literal.number(term.sign) for term in terms.values()])], 1
        return replace(first, value=value, sign=sign, factors=tuple(factors), divisors=tuple(divisors), guards=guards)

    def _choosing(self, results: Mapping[int, exp.Expr]) -> exp.Expr:
        """Returns the same choice among other results, for the rows that take one of their arms."""
        *earlier, last = results
        ifs = [exp.If(this=self.conditions[n].copy(), true=results[n].copy()) for n in earlier]
        subject, otherwise = self.subject and self.subject.copy(), results[last].copy()
        return exp.Case(this=subject, ifs=ifs, default=otherwise) if ifs else otherwise

    def _shape(self, term: Term) -> Hashable:
        """Returns a key shared by terms whose operands have the same types and units, so that they can be merged."""
        operands = (*term.factors, *term.divisors, *(() if term.kind in _NAMED else (term.value,)))
        plain = replace(term, sign=abs(term.sign), factors=(), divisors=(), guards=())
        return (
            plain if term.kind in _NAMED else replace(plain, value=exp.null()),
            len(term.factors),
            *((_without_digits(each), self.measure(each).typed) for each in operands),
        )


def _without_digits(operand: exp.Expr) -> str:
    """Returns an operand's SQL with each number reduced to its count of decimals."""
    whole = exp.Paren(this=operand.copy())
    for literal in whole.find_all(exp.Literal):
        if literal.is_number and isinstance(literal.parent, _ARITHMETIC):
            literal.set("this", re.sub(r"\d", "9", re.sub(r"^\d{1,9}", "9", literal.name)))
    return as_sql(whole)
