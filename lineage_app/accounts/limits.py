"""What a limited auditor can see. A record is hidden from them unless its model has a rule here."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet

from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed

M = TypeVar("M", bound=Model)
Rule = Callable[[User], Q]
# Kinds of entry in a filing's own history that can quote another entity's lines: those that a filed file skipped.
ENTRIES_BEYOND_ANY_LIMIT = ("filed_file_kept",)
_rules: dict[str, tuple[type[Model], Rule]] = {}


def within_limit(model: type[Model]) -> Callable[[Rule], Rule]:
    """Registers which of a model's records a limited reader sees. It takes an app that knows of filings."""

    def register(rule: Rule) -> Rule:
        _rules[model._meta.label] = model, rule
        return rule

    return register


def visible(model: type[M], reader: User) -> QuerySet[M]:
    records = model._default_manager.all()
    if not reader.has_access:
        return records.none()
    if not reader.is_limited:
        return records
    registered = _rules.get(model._meta.label)
    return records.filter(registered[1](reader)) if registered else records.none()


def hidden_among(arguments: set[tuple[str, Any]], reader: User) -> set[tuple[str, Any]]:
    """Returns those of the routes' arguments, such as `("proposal_id", 7)`, that name a record beyond the limit."""
    hidden: set[tuple[str, Any]] = set()
    for model, _ in _rules.values():
        name = f"{model._meta.model_name}_id"
        if ids := {value for each, value in arguments if each == name}:
            seen = visible(model, reader).filter(pk__in=ids).values_list("pk", flat=True)
            hidden.update((name, pk) for pk in ids.difference(seen))
    return hidden


def require_filing(reader: User, filing_id: Any) -> None:
    """For apps below the filings', which know one only by its id."""
    if reader.is_limited and not visible(_rules["filings.Filing"][0], reader).filter(pk=filing_id).exists():
        raise NotAllowed(reader.limit_refusal)
