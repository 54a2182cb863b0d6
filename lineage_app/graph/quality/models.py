"""The results of tests. Like the rest of the graph, they are derived from events."""

from collections.abc import Mapping

from django.db import models

from lineage_app.core.database.fields import DigestField
from lineage_app.core.database.models import BaseModel
from lineage_app.formats.events import SNAPSHOT_NAME
from lineage_app.graph.models import Dataset, Run
from tieout_engine.checks.periods import period_of
from tieout_engine.formats.assertions import Outcome
from tieout_engine.sql.fingerprint import PERIOD

OUTCOMES = [(each.value, each.capitalize()) for each in Outcome]


def period_in(parameters: Mapping[str, str]) -> str:
    """Returns the period that a run names, in one spelling whether or not it comes with a time."""
    return str(period_of(parameters) or parameters.get(PERIOD, ""))[:200]


class QualityResult(BaseModel):
    """What one run or dataset event said of one test of a dataset. `tested_data` works out which data that was."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="quality_results")
    event = DigestField(db_index=True, help_text="The identity of the first journal entry that states it.")
    name = models.TextField()
    column = models.TextField(blank=True)
    outcome = models.CharField(max_length=7, choices=OUTCOMES)
    tested_at = models.DateTimeField()
    # The dataset's version, if the run named one.
    version = models.TextField(blank=True)
    version_key = DigestField(max_length=32, blank=True, db_index=True)
    # The run's parameters, if it has them.
    period = models.CharField(max_length=200, blank=True)
    entity = models.TextField(blank=True)
    writer_key = DigestField(blank=True, db_index=True, help_text="Of the run that was to write what it tested.")
    is_of_writer_alone = models.BooleanField(help_text="If that run did not write the dataset, it tested nothing.")
    is_confined = models.BooleanField(help_text="The dataset is beyond its sender's token: it counts for its own run.")

    class Meta:
        indexes = [
            models.Index(fields=["dataset", "tested_at"], name="tests_of_a_dataset"),
            models.Index(fields=["dataset", "period"], name="tests_of_a_period"),
        ]

    @property
    def snapshot(self) -> str:
        return self.version if SNAPSHOT_NAME.fullmatch(self.version) else ""

    @property
    def test(self) -> tuple[str, str]:
        """Returns what tells one test of a dataset from another."""
        return self.name, self.column
