from importlib import import_module

from django.apps import AppConfig


class ReconciliationsConfig(AppConfig):
    name = "lineage_app.proofs.reconciliations"

    def ready(self) -> None:
        import_module("lineage_app.proofs.reconciliations.actions")  # registers its handler
