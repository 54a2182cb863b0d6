from importlib import import_module

from django.apps import AppConfig


class ScopeConfig(AppConfig):
    name = "lineage_app.scope"

    def ready(self) -> None:
        import_module("lineage_app.scope.surveying")  # registers its handlers
