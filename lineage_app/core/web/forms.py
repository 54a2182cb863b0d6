"""The fields that the pages' forms share, and the showing of refusals on a form."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from typing import Any

from django.forms import BaseForm, CharField, DateField, DateInput, PasswordInput, Textarea, ValidationError

from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.core.web.serializers import MAX_TEXT_LENGTH
from lineage_app.core.web.stale import require_fresh
from lineage_app.formats import amounts
from tieout_engine.errors import BadInput

FIRST_DAY, LAST_DAY = date(1970, 1, 1), date(2199, 12, 31)


class TypedAmountField(CharField):
    """An amount as a person types it: (1,234.50). It takes a currency's sign only after `set_currency`."""

    currency = ""

    def clean(self, value: Any) -> Decimal | None:
        try:
            return amounts.read_typed(text, self.currency) if (text := super().clean(value)) else None
        except BadInput as problem:
            raise ValidationError(problem.message) from problem


def set_currency(form: BaseForm, currency: str, *names: str) -> None:
    """Lets the named amounts, or else all of the form's, be typed with this currency's sign."""
    for name, field in form.fields.items():
        if isinstance(field, TypedAmountField) and (name in names or not names):
            field.currency = currency


class LinesField(CharField):
    """A list of names. They are typed one to a line, since a name can hold a comma, unless `separator` is another."""

    def __init__(self, *, separator: str = "\n", max_items: int | None = None, **options: Any) -> None:
        usual: dict[str, Any] = {"required": False, "max_length": MAX_TEXT_LENGTH, "widget": Textarea({"rows": 3})}
        super().__init__(**usual | options)
        self.separator, self.max_items = separator, max_items

    def prepare_value(self, value: Any) -> Any:
        return self.separator.join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        lines = super().clean(value).replace(self.separator, "\n").splitlines()
        names = [line.strip() for line in lines if line.strip()]
        if self.max_items and len(names) > self.max_items:
            raise ValidationError(f"Give {self.max_items:,} at most.")
        return names


def text_field(**options: Any) -> CharField:
    return CharField(max_length=MAX_TEXT_LENGTH, widget=Textarea({"rows": 3}), **options)


def day_field(**options: Any) -> DateField:
    widget = DateInput({"type": "date", "min": FIRST_DAY.isoformat(), "max": LAST_DAY.isoformat()}, "%Y-%m-%d")
    return DateField(input_formats=["%Y-%m-%d"], widget=widget, validators=[validate_day], **options)


def validate_day(day: date) -> None:
    """Rejects an implausible year. A browser's date field takes a typed 27 as the year 27."""
    if not FIRST_DAY.year <= day.year <= LAST_DAY.year:
        raise ValidationError(f"The year is {day.year}. Give one from {FIRST_DAY.year} to {LAST_DAY.year}.")


class OwnPasswordInput(PasswordInput):
    """The user's own password. web/field.html leaves it out for those who use the identity provider."""


def password_field() -> CharField:
    return CharField(label="Your password", strip=False, widget=OwnPasswordInput({"autocomplete": "current-password"}))


@contextmanager
def refusals_shown_on(form: BaseForm) -> Iterator[None]:
    """Adds a refusal that the block raises to the form's errors, so that what was typed stays.

    Raises `stale.Conflict` first, if what the form edits has changed since it was shown.
    """
    require_fresh(form)
    try:
        yield
    except (BadInput, NotAllowed, WrongState) as refusal:
        if isinstance(refusal, NotAllowed) and refusal.field not in form.fields:
            raise
        form.add_error(refusal.field if refusal.field in form.fields else None, refusal.message)
