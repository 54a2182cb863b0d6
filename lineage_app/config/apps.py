"""Sets the project up once Django has loaded its models."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import walk_packages
from types import ModuleType

from django.apps import AppConfig, apps
from django.conf import settings
from django.db.models import Field, ForeignObject
from django.utils.module_loading import module_has_submodule

from lineage_app.core.database.lookups import Among
from tieout_engine import memory

# The modules of an app that may register something: kinds of work or of proposal, sweeps, blockers, who sees what.
ROOMS = ("actions", "queries", "tasks", "visibility")


class ProjectConfig(AppConfig):
    name = "lineage_app.config"

    def ready(self) -> None:
        import_module("lineage_app.config.celery")
        Field.register_lookup(Among)
        ForeignObject.register_lookup(Among)
        memory.set_limit(settings.TIEOUT_REPLAY_MEMORY_MB)
        for room in (room for name in ROOMS for room in find_rooms(name)):
            for module in walk_packages(getattr(room, "__path__", []), f"{room.__name__}."):
                import_module(module.name)


def find_rooms(*names: str) -> Iterator[ModuleType]:
    """Imports and yields, for each of Tieout's apps, the first of these modules that it has."""
    for app in apps.get_app_configs():
        is_ours = app.name.startswith(("lineage_app.", "reviews.")) and not isinstance(app, ProjectConfig)
        if is_ours and (name := next((name for name in names if module_has_submodule(app.module, name)), None)):
            yield import_module(f"{app.name}.{name}")
