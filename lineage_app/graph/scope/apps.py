from importlib import import_module

from django.apps import AppConfig


class ScopeConfig(AppConfig):
    name = "lineage_app.graph.scope"

    def ready(self) -> None:
        import_module("lineage_app.graph.scope.tasks")  # registers its handlers
