from importlib import import_module

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "lineage_app.config"

    def ready(self) -> None:
        import_module("lineage_app.config.celery")
