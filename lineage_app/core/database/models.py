"""The base class of models that have no name of their own."""

from django.db import models
from django.utils.text import capfirst


class BaseModel(models.Model):
    """A model that is shown by its kind and its key, such as "Backfill 7"."""

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{capfirst(self._meta.verbose_name)} {self.pk}"
