"""The base classes that give a model its name and its address."""

from django.db import models
from django.urls import reverse
from django.utils.text import capfirst, slugify


class BaseModel(models.Model):
    """A model that is shown by its kind and its key, such as "Backfill 7"."""

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{capfirst(self._meta.verbose_name)} {self.pk}"


class HasPage:
    """A mixin for a model whose page is named after it, such as `dry-run`, and takes its key."""

    def get_absolute_url(self: models.Model) -> str:  # type: ignore[misc]
        return reverse(slugify(str(self._meta.verbose_name)), args=[self.pk])
