from importlib import import_module

from django.apps import AppConfig


class IngestConfig(AppConfig):
    name = "lineage_app.ingest"

    def ready(self) -> None:
        for module in ("tasks.pointer_fetches", "tasks.upgrades"):  # they register their handlers
            import_module(f"{self.name}.{module}")
