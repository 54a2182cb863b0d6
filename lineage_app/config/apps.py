"""Sets the project up once Django has loaded its models."""

from importlib import import_module
from pkgutil import walk_packages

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
        for app in apps.get_app_configs():
            if app.name.startswith(("lineage_app.", "reviews.")):
                _import_rooms(app)


def _import_rooms(app: AppConfig) -> None:
    """Imports those of `ROOMS` that the app has. A room that is a folder is imported with every module in it."""
    for name in ROOMS:
        if module_has_submodule(app.module, name):
            room = import_module(f"{app.name}.{name}")
            for module in walk_packages(getattr(room, "__path__", []), f"{room.__name__}."):
                import_module(module.name)
