from importlib import import_module

from django.apps import AppConfig


class ItemsConfig(AppConfig):
    name = "lineage_app.proofs.items"

    def ready(self) -> None:
        import_module(f"{self.name}.tasks")  # registers its handler
