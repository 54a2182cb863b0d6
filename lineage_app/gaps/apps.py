from importlib import import_module

from django.apps import AppConfig


class GapsConfig(AppConfig):
    name = "lineage_app.gaps"

    def ready(self) -> None:
        for module in ("runs", "sequences", "rounds"):  # they register their handlers
            import_module(f"{self.name}.{module}")
