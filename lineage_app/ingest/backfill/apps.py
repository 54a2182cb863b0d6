from importlib import import_module

from django.apps import AppConfig


class BackfillConfig(AppConfig):
    name = "lineage_app.ingest.backfill"

    def ready(self) -> None:
        for module in ("tasks.imports", "tasks.retries"):  # they register their handlers
            import_module(f"{self.name}.{module}")
