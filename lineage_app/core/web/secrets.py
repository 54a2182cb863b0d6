"""Gives the masker of secrets, with this installation's key."""

from functools import cache

from lineage_app.core.web.models import MaskKey
from lineage_app.formats.secrets.masker import Masker


def masker() -> Masker:
    return Masker(cache(lambda: MaskKey.objects.get_or_create(pk=1)[0].secret.encode()))
