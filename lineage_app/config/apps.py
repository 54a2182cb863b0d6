from importlib import import_module

from django.apps import AppConfig
from django.conf import settings

from tieout_engine import memory


class ProjectConfig(AppConfig):
    name = "lineage_app.config"

    def ready(self) -> None:
        import_module("lineage_app.config.celery")
        memory.set_limit(settings.TIEOUT_REPLAY_MEMORY_MB)
