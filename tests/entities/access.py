"""This app's part of tests/config/test_access.py."""

from lineage_app.accounts.roles import Role
from reviews.entities.actions import save_entity
from reviews.entities.models import Entity

ALLOWED = {
    **{("GET", name): set(Role.values) for name in ("entities", "entity", "api-entities", "api-entity")},
    **{("POST", name): {"preparer"} for name in ("entities", "entity", "new-parent", "api-parents")},
    ("GET", "new-parent"): {"preparer"},
    ("PUT", "api-entity"): {"preparer"},
}


def route_arguments(bank, people, line):
    save_entity(code="holding", name="", regulator_id="", actor=people.preparer.user)
    return {"entity": "bank", "entity_id": Entity.objects.get(code="bank").pk}
