import msgspec
from django.db import models
from django.urls import reverse
from simple_history.models import HistoricalRecords

from reviews.filings.definitions import Form, Rule
from tieout_engine.money import DOLLAR
from tieout_engine.report_lines import Line


class Report(models.Model):
    slug = models.SlugField(max_length=100, unique=True)
    title = models.CharField(max_length=200)
    currency = models.CharField(max_length=3, default=DOLLAR)
    definition = models.JSONField()
    footing = models.JSONField(default=list)
    form_json = models.JSONField(default=dict)

    history = HistoricalRecords()

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("report", args=[self.slug])

    @property
    def has_signed_filing(self) -> bool:
        return self.pk is not None and self.filings.exclude(freeze=None).exists()

    @property
    def lines(self) -> list[Line]:
        return msgspec.convert(self.definition, list[Line])

    @property
    def rules(self) -> list[Rule]:
        return msgspec.convert(self.footing, list[Rule])

    @property
    def form(self) -> Form:
        return msgspec.convert(self.form_json, Form)
