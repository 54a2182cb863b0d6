"""The record of each audit pack that was requested."""

from django.db import models
from django.urls import reverse

from reviews.evidence.models import BasePack
from tieout_client.audit.entries import Days


class AuditPack(BasePack):
    first = models.DateField()
    last = models.DateField()

    def get_absolute_url(self) -> str:
        return reverse("audit-pack", args=[self.pk])

    @property
    def days(self) -> Days:
        return Days(self.first, self.last)

    @property
    def file_name(self) -> str:
        return f"audit-{self.first}-to-{self.last}.zip"
