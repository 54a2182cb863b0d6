"""The record of an entity. Its parents are approved proposals, which `groups` reads."""

from django.db import models

from lineage_app.core.database.models import HasPage

SAVED = "entity_saved"


class Entity(HasPage, models.Model):
    """A legal entity. Filings and runs name it by its code, which signatures bind to, and which never changes."""

    code = models.CharField(max_length=200, unique=True)
    name = models.CharField(max_length=200, blank=True)
    regulator_id = models.CharField(max_length=50, blank=True)

    class Meta:
        verbose_name_plural = "entities"
        constraints = [
            models.UniqueConstraint(
                fields=["regulator_id"], condition=~models.Q(regulator_id=""), name="one_entity_to_a_regulator_id"
            )
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.code})" if self.name else self.code
