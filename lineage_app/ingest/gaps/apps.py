from importlib import import_module

from django.apps import AppConfig


class GapsConfig(AppConfig):
    name = "lineage_app.ingest.gaps"

    def ready(self) -> None:
        for module in (
            "tasks.run_checks",
            "tasks.sequence_checks",
            "tasks.scheduled_checks",
        ):  # they register their handlers
            import_module(f"{self.name}.{module}")
