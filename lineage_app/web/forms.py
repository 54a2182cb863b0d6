from collections.abc import Iterator
from contextlib import contextmanager

from django.forms import BaseForm

from lineage_app.common.errors import BadInput, WrongState


@contextmanager
def refusals_shown_on(form: BaseForm) -> Iterator[None]:
    """An action's complaint about the input goes beside its field, and what was typed stays."""
    try:
        yield
    except (BadInput, WrongState) as refusal:
        form.add_error(refusal.field if refusal.field in form.fields else None, refusal.message)
