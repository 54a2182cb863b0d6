"""What a filing's edits gave, and the explanations of those that failed."""

import secrets
from functools import cached_property

import msgspec
from django.db import models

from lineage_app.core.database.fields import DigestField
from lineage_app.core.database.models import BaseModel
from lineage_app.journal.models import Act, Evidence
from reviews.filings.edits.outcomes import Tested
from reviews.filings.models import Filing
from tieout_engine.digests import digest_of


def new_salt() -> str:
    """Returns what goes into a digest of values, so that whoever reads it in the journal cannot guess them."""
    return secrets.token_hex(16)


class Outcomes(BaseModel):
    text = models.TextField(default="{}")

    class Meta:
        abstract = True

    @cached_property
    def tested(self) -> Tested:
        return msgspec.json.decode(self.text, type=Tested)


class LatestTest(Outcomes):
    """The last test of all a filing's edits. It is derived, and is worked out again when a value changes."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="+")


class Dependency(BaseModel):
    """A report, period and entity that a filing's edits read, whether or not it has been filed; or else the groups."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="+")
    key = models.CharField(max_length=120, db_index=True)


class SignedTest(Outcomes, Evidence):
    """The test and the explanations that a filing's first signature was given under."""

    filing = models.OneToOneField(Filing, models.PROTECT, primary_key=True, related_name="+")
    explanations = models.JSONField(help_text="Their ids, by that of the edit.")
    salt = models.CharField(max_length=32, default=new_salt)

    @property
    def digest(self) -> str:
        return digest_of(self.salt, self.text, sorted(self.explanations.items()))


class Explanation(Act):
    """Why a quality edit fails on values that are right. It counts while the formula and those values stay the same."""

    filing = models.ForeignKey(Filing, models.PROTECT, related_name="edit_explanations")
    edit = models.CharField(max_length=100)
    text = models.TextField()
    salt = models.CharField(max_length=32)
    digest = DigestField(help_text="Of the salt, the formula and the values.")

    def __str__(self) -> str:
        return self.text
