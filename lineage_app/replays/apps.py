from importlib import import_module

from django.apps import AppConfig


class ReplaysConfig(AppConfig):
    name = "lineage_app.replays"

    def ready(self) -> None:
        import_module("lineage_app.replays.reviewing")  # registers its handlers
