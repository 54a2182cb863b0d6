"""Which records a limited auditor or token reaches. One is hidden from an auditor unless its model has a rule here."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet

from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed
from tieout_engine.names import Name
from tieout_engine.text import quoted

M = TypeVar("M", bound=Model)
Rule = Callable[[User], Q]
# Kinds of entry in a filing's own history that can quote another filing's values: the lines that a filed file
# skipped, and the prior value in a comment on a movement.
ENTRIES_BEYOND_ANY_LIMIT = ("filed_file_kept", "movement_commented")
_rules: dict[str, tuple[type[Model], Rule]] = {}


def within_limit(model: type[Model]) -> Callable[[Rule], Rule]:
    """Registers which of a model's records a limited reader sees."""

    def register(rule: Rule) -> Rule:
        _rules[model._meta.label] = model, rule
        return rule

    return register


def visible(model: type[M], reader: User) -> QuerySet[M]:
    """Returns the records of a model that are within the reader's limit."""
    records = model._default_manager.all()
    if not reader.has_access:
        return records.none()
    if not reader.is_limited:
        return records
    registered = _rules.get(model._meta.label)
    return records.filter(registered[1](reader)) if registered else records.none()


def hidden_arguments(arguments: set[tuple[str, Any]], reader: User) -> set[tuple[str, Any]]:
    """Returns those of the routes' arguments, such as `("proposal_id", 7)`, that name a record beyond the limit."""
    hidden: set[tuple[str, Any]] = set()
    for model, _ in _rules.values():
        name = f"{model._meta.model_name}_id"
        if ids := {value for each, value in arguments if each == name}:
            seen = visible(model, reader).filter(pk__in=ids).values_list("pk", flat=True)
            hidden.update((name, pk) for pk in ids.difference(seen))
    return hidden


def require_filing(reader: User, filing_id: Any) -> None:
    """Raises NotAllowed if a filing is beyond the reader's limit. It takes an id, for the apps below `filings`."""
    if reader.is_limited and not visible(_rules["filings.Filing"][0], reader).filter(pk=filing_id).exists():
        require_unlimited(reader)


def require_unlimited(reader: User) -> None:
    """Raises NotAllowed for a limited auditor. It guards data that cannot be narrowed to entities and periods."""
    if reader.is_limited:
        raise NotAllowed(f"This can show more than your access covers ({reader.limit}). An admin can lift the limit.")


def require_within(namespaces: Collection[str], name: Name, verb: str) -> None:
    """Raises NotAllowed if a job or a dataset is outside a token's namespaces. A token with none has no limit."""
    if namespaces and name.namespace not in namespaces:
        raise NotAllowed(
            f"This token cannot {verb} {quoted(name.name)} in {quoted(name.namespace)}. "
            f"It is limited to {', '.join(map(quoted, namespaces))}."
        )
