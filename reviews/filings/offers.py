"""Report lines that pipelines offer in a `report_line` tag. Only a preparer makes a report of them."""

from contextlib import suppress

import msgspec

from lineage_app.formats.dbt import REPORT_LINE
from lineage_app.graph.models import StatedFact
from reviews.filings.models import Report
from tieout_engine.digests import digest_of
from tieout_engine.report_lines import Line


class _Offer(msgspec.Struct):
    report: str
    code: str
    title: str = ""


def offered_lines() -> dict[str, list[Line]]:
    """Returns the offered lines by title, for reports not yet defined. One offered for a whole table has no column."""
    defined, offered = set(Report.objects.values_list("title", flat=True)), dict[str, list[Line]]()
    facts = StatedFact.objects.filter(topic=digest_of((REPORT_LINE,))).select_related("dataset", "description")
    for fact in facts.order_by("dataset__name"):
        for tag in fact.description.tags:
            with suppress(msgspec.DecodeError):
                if (offer := msgspec.json.decode(tag.value, type=_Offer)).report not in defined:
                    line = Line(offer.code, offer.title or offer.code, fact.dataset.full_name, tag.field)
                    offered.setdefault(offer.report, []).append(line)
    return offered
