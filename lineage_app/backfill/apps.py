from importlib import import_module

from django.apps import AppConfig


class BackfillConfig(AppConfig):
    name = "lineage_app.backfill"

    def ready(self) -> None:
        for module in ("running", "retrying"):  # they register their handlers
            import_module(f"{self.name}.{module}")
