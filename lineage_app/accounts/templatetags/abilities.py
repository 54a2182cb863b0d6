from django import template

from lineage_app.accounts.models import User
from lineage_app.accounts.roles import Ability

register = template.Library()


@register.filter
def can(user: object, ability: str) -> bool:
    """Returns whether the user has the named ability: `{% if user|can:"READ_ROWS" %}`."""
    return isinstance(user, User) and user.can(Ability[ability])
