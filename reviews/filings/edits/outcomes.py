"""Tests edits against a filing's values, and tells which outcomes those values have since overtaken."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct, structs

from lineage_app.formats.formulas.evaluation import Evaluator
from lineage_app.formats.formulas.syntax import parse
from lineage_app.formats.formulas.trees import Item, Value
from lineage_app.formats.formulas.values import Missing, NotRun
from reviews.filings import footing_rules
from reviews.filings.definitions import Edit
from reviews.filings.edits.definitions import code_among
from reviews.filings.edits.sources import (
    OWN,
    PENDING,
    Source,
    foreign_amounts,
    is_text,
    read_sources,
    source_of,
    value_in,
)
from reviews.filings.models import Filing
from tieout_engine.choices import Choices
from tieout_engine.digests import digest_of


class State(Choices):
    FAILED = "failed"
    EXPLAINED = "explained"
    NOT_RUN = "not_run"
    PENDING = "pending"
    PASSED = "passed"


class Outcome(Struct, array_like=True):
    state: State = State.PENDING
    reason: str = ""
    # The codes that the formula names, by the key of their source.
    reads: dict[str, list[str]] = {}


class Tested(Struct):
    """The outcome of each of a filing's edits, in their order, with the values that they were tested on."""

    # The digest of the edits.
    form: str = ""
    outcomes: list[Outcome] = []
    sources: dict[str, Source] = {}

    @property
    def is_complete(self) -> bool:
        return all(outcome.state != State.PENDING for outcome in self.outcomes)


def edits_of(filing: Filing) -> list[Edit]:
    return [*filing.form.edits, *footing_rules.as_edits(filing.rules)]


def form_digest(filing: Filing) -> str:
    return digest_of(filing.form_document_id, filing.footing)


def run_edits(filing: Filing, edits: Sequence[Edit]) -> Tested:
    """Tests the edits on today's values, which it reads once for them all."""
    formulas = [parse(edit.formula) for edit in edits]
    alike = {(item.report, item.period): item for formula in formulas for item in formula.items}
    keys = {named: source_of(item, filing) for named, item in alike.items()}
    sources = read_sources(filing, set(keys.values()))
    foreign = foreign_amounts(filing, sources)

    def reported(item: Item) -> Value:
        source = sources[key := keys[item.report, item.period]]
        if literal := source.literal(item.code):
            if currency := foreign and foreign.get((source.filing, code_among(source.literals, item.code))):
                raise NotRun(f"{item.code} of {key} is in {currency}, and this filing in {filing.currency}.")
            return value_in(literal)
        if key == OWN:
            raise Missing(f"{item.code} is not reported.")
        slug, _, period = key.rpartition("/")
        where = f"for {period}" if slug == filing.report.slug else f"of {slug} for {period}"
        raise Missing(
            f"The filing {where} does not report {item.code}." if source.filing else f"There is no filing {where}."
        )

    def or_zero(item: Item) -> Value:
        literal = sources[OWN].literal(item.code)
        return value_in(literal) if literal and not is_text(literal) else Fraction()

    outcomes, used = [], defaultdict[str, dict[str, str | None]](dict)
    for edit, formula in zip(edits, formulas, strict=True):
        reads = defaultdict[str, dict[str, str | None]](dict)
        for item in formula.items:
            source = sources[key := keys[item.report, item.period]]
            code = code_among(source.literals, item.code)
            reads[key][code] = used[key][code] = source.literals.get(code)
        outcomes.append(outcome := Outcome(reads={key: list(codes) for key, codes in reads.items()}))
        if not any(PENDING in literals.values() for literals in reads.values()):
            evaluator = Evaluator(or_zero if footing_rules.is_rule(edit) else reported, filing.period)
            try:
                outcome.state = State.PASSED if evaluator.holds(formula.root) else State.FAILED
            except NotRun as reason:
                outcome.state, outcome.reason = State.NOT_RUN, str(reason)
    return Tested(
        form_digest(filing), outcomes, {key: structs.replace(sources[key], literals=used[key]) for key in used}
    )


def changes_since(filing: Filing, tested: Tested) -> dict[str, set[str]]:
    """Returns the codes whose values are no longer those tested, by the key of their source."""
    changes = {}
    for key, now in read_sources(filing, tested.sources, tested.sources).items():
        then, is_other = tested.sources[key], now.filing != tested.sources[key].filing
        if now is not then and (
            codes := {code for code, literal in then.literals.items() if is_other or now.literal(code) != literal}
        ):
            changes[key] = codes
    return changes
