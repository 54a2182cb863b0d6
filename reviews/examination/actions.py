"""Queues studies and draws samples."""

import secrets
from datetime import timedelta

import msgspec
from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.models import User
from lineage_app.core.errors import WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.journal import actions as journal
from reviews.examination import samples
from reviews.examination.models import Method, Sample, Study
from reviews.examination.outcomes import Question
from reviews.filings import queries
from reviews.filings.models import FiledLine
from tieout_engine.errors import BadInput
from tieout_engine.traces import Trace

STUDY = "examination.study"
STUDIES_KEPT = timedelta(days=90)


@transaction.atomic
def request_study(digest: str, question: Question) -> Study:
    """Queues a question for a worker. It decides and discloses nothing, so it has no entry in the journal."""
    Study.objects.filter(~Study.IS_RULE_TRIAL, asked_at__lt=timezone.now() - STUDIES_KEPT).delete()
    study = Study(digest, msgspec.json.encode(question).decode())
    afresh = ["outcome_json", "done", "total", "asked_at"]
    Study.objects.bulk_create([study], update_conflicts=True, unique_fields=["digest"], update_fields=afresh)
    request_work(STUDY, [digest])
    return study


def draw_sample(line: FiledLine, *, method: str, size: int, seed: str = "", actor: User) -> Sample:
    """Draws and saves a sample, with a new seed if none is given. Every draw is kept, so nobody can redraw unseen."""
    rows = queries.source_rows(actor, line)
    if rows is None or line.proof.cell.answer is None:
        raise WrongState("Not all of this line's rows can be reached, so a sample would not stand for them.")
    if not (population := rows.count()):
        raise WrongState("No row flows into this line, so there is nothing to sample.")
    seed, value = seed or str(secrets.randbelow(9 * 10**8) + 10**8), None
    if method == Method.RANDOM:
        if size > population:
            raise BadInput(f"The line has only {population:,} to draw from.", field="size")
        positions = samples.at_random(seed, size, population)
    elif line.proof.cell.not_a_sum:
        raise BadInput("This line is not a sum of its rows, so they have no amounts. Draw at random.", field="method")
    else:
        positions, value = samples.by_monetary_unit(seed, size, rows)
    sources = Trace({key: table for key, table in line.proof.trace.tables.items() if key in line.proof.cell.sources})
    facts = {
        "method": method,
        "size": size,
        "seed": seed,
        "answer": line.proof.cell.answer,
        "population": population,
        "population_value": value,
        "positions": positions,
    }
    with transaction.atomic():
        drawn = {"filing": line.filing_id, "line": line.code, **facts}
        entry = journal.record("sample_drawn", drawn, actor=actor, about=[line.filing])
        return Sample.objects.create(
            line=line, sources_json=msgspec.json.encode(sources).decode(), entry_id=entry, drawn_by=actor, **facts
        )
