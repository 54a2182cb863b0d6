"""Raises a filing's findings about the tests that its data has failed."""

from collections.abc import Iterator, Mapping, Sequence

from lineage_app.findings.actions import Cause
from lineage_app.findings.models import FindingKind
from lineage_app.graph.quality.tested_data import Evidence
from reviews.filings.line_traces import TracedLines
from reviews.filings.models import Filing, NoNumber
from tieout_engine.digests import digest_of
from tieout_engine.formats.assertions import Outcome
from tieout_engine.text import quoted, shortened
from tieout_engine.traces import Table


def causes_in(filing: Filing, groups: Sequence[TracedLines], tests: Mapping[str, list[Evidence]]) -> Iterator[Cause]:
    """Yields a cause for each test and snapshot, so that a waiver covers no other test and no later data."""
    for group in groups:
        line = next(proof.line for proof in group.proofs if proof.status not in list(NoNumber))
        for key, table in group.trace.tables.items():
            for each in (each for each in tests[key] if each.blocks):
                # Without a snapshot, only the runs tell one state of the dataset from another.
                data = table.snapshot or (table.run.run_id if table.run else each.result.event)
                yield Cause(
                    FindingKind.QUALITY_FAILED,
                    f"{shortened(each.result.name, 200)} on {shortened(table.name, 200)} in {filing}",
                    _in_words(each, table),
                    f"{line.get_absolute_url()}?unfolded=1&step={key}#trace",
                    digest_of(table.dataset_key, data, each.result.test),
                    table.run.run_pk if table.run else None,
                )


def _in_words(evidence: Evidence, table: Table) -> str:
    result = evidence.result
    test = f"The test {quoted(result.name)}" + (f" of the column {quoted(result.column)}" if result.column else "")
    data = f"the data in {quoted(table.name)} that this filing rests on"
    if result.outcome == Outcome.ERRORED:
        return f"{test} could not be run on {data}. Run it again."
    return f"{test} failed on {data}. A later pass on the same data does not undo that."
