"""Reads what a filing's edits give."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter

from msgspec import structs

from lineage_app.accounts.models import User
from lineage_app.core.batches import grouped
from reviews.entities.groups import GROUPS
from reviews.filings.edits.models import Explanation, LatestTest, SignedTest
from reviews.filings.edits.outcomes import Outcome, State, Tested, changes_since, edits_of, form_digest
from reviews.filings.edits.results import Result
from reviews.filings.edits.sources import OWN
from reviews.filings.models import Filing
from reviews.filings.queries import visible_filings
from reviews.filings.revisions import CAN_LAPSE


def results_on(filing: Filing, reader: User | None = None) -> list[Result]:
    """Returns today's result of each edit and footing rule. One whose values have changed since its test is pending.

    Other filings' values are filled in only for a `reader` who may see them.
    """
    if not (count := len(edits_of(filing))):
        return []
    latest, explanations = latest_test(filing), list(filing.edit_explanations.select_related("made_by").order_by("pk"))
    tested = _without_overtaken(filing, latest.tested, count)
    results = results_in(filing, tested, explanations, _withheld(tested, reader))
    signed = SignedTest.objects.filter(filing=filing).first() if filing.is_frozen else None
    is_the_same = signed and signed.text == latest.text and tested.is_complete
    if signed and not (is_the_same and signed.explanations == explanations_in_force(results)):
        given = [each for each in explanations if signed.explanations.get(each.edit) == each.pk]
        as_signed = results_in(filing, signed.tested, given, _withheld(signed.tested, reader))
        for result, then in zip(results, as_signed, strict=True):
            if (result.outcome, result.explanation) != (then.outcome, then.explanation) or _has_moved(result, then):
                result.as_signed = then
    return results


def codes_by_state(filing: Filing) -> dict[State, set[str]]:
    """Returns the codes of the filing's lines that the edits in each state use. Any state can be looked up."""
    codes: dict[State, set[str]] = defaultdict(set)
    for result in results_on(filing):
        codes[result.state].update(result.codes)
    return codes


def _explanations_that_hold(reader: User, filing: Filing) -> dict[str, bool]:
    results = results_on(filing) if filing.edit_explanations.exists() else []
    return {each.id: bool(each.explanation) for each in results if each.explanation or each.lapsed}


CAN_LAPSE["explanations of edits"] = _explanations_that_hold


def latest_test(filing: Filing) -> LatestTest:
    return LatestTest.objects.filter(filing=filing).first() or LatestTest(filing=filing)


def results_in(
    filing: Filing, tested: Tested, explanations: Iterable[Explanation], withheld: Collection[str] = ()
) -> list[Result]:
    by_edit = grouped(explanations, attrgetter("edit"))
    return [
        Result(filing, edit, outcome, tested.sources, by_edit.get(edit.id, ()), withheld)
        for edit, outcome in zip(edits_of(filing), tested.outcomes, strict=True)
    ]


def explanations_in_force(results: Iterable[Result]) -> dict[str, int]:
    return {each.id: each.explanation.pk for each in results if each.explanations and each.explanation}


def _without_overtaken(filing: Filing, tested: Tested, count: int) -> Tested:
    if tested.form != form_digest(filing):
        return Tested(outcomes=[Outcome()] * count)
    if not (changes := changes_since(filing, tested)):
        return tested

    def is_overtaken(outcome: Outcome) -> bool:
        return any(not codes.isdisjoint(outcome.reads.get(key, ())) for key, codes in changes.items())

    outcomes = [Outcome(reads=each.reads) if is_overtaken(each) else each for each in tested.outcomes]
    return structs.replace(tested, outcomes=outcomes)


def _has_moved(result: Result, then: Result) -> bool:
    return any(
        result.sources[key].literals[code] != then.sources[key].literals[code]
        for key, codes in result.outcome.reads.items()
        if key != OWN
        for code in codes
    )


def _withheld(tested: Tested, reader: User | None) -> set[str]:
    """Returns the keys of the sources to hide. A limited reader is not told whether another filing exists, either."""
    others = {key: source.filing for key, source in tested.sources.items() if key not in (OWN, GROUPS)}
    if reader is None:
        return set(others)
    if not reader.is_limited:
        return set()
    allowed = set(visible_filings(reader).filter(pk__among=set(others.values()) - {None}).values_list("pk", flat=True))
    return {key for key, pk in others.items() if pk not in allowed}


def earlier_explanation(filing: Filing, edit: str) -> Explanation | None:
    """Returns the edit's last explanation in a filing that this one replaced or amends."""
    earlier = Filing.objects.filter(
        report=filing.report_id, entity=filing.entity, period=filing.period, pk__lt=filing.pk
    )
    return Explanation.objects.filter(filing__in=earlier, edit=edit).order_by("pk").last()
