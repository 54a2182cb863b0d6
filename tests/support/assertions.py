"""The results of tests, as events state them."""

from datetime import timedelta

from tests.support.events import event


def result(assertion="not_negative", success=False, **more):
    return {"assertion": assertion, "column": "amount", "success": success} | more


def with_results(mention, *results, holder="inputFacets"):
    return mention | {holder: mention.get(holder, {}) | {"dataQualityAssertions": {"assertions": list(results)}}}


def checking(bank, mention, *results, after=timedelta(minutes=2), **options):
    """The events of a run that only tests."""
    bank.clock += after
    run_id, tested = f"check-{bank.clock:%j-%H%M}", with_results(mention, *results)
    return [event(kind, "check", run_id, bank.clock, inputs=[tested], **options) for kind in ("START", "COMPLETE")]
