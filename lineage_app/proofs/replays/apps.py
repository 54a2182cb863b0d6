from importlib import import_module

from django.apps import AppConfig


class ReplaysConfig(AppConfig):
    name = "lineage_app.proofs.replays"

    def ready(self) -> None:
        import_module("lineage_app.proofs.replays.tasks")  # registers its handlers
