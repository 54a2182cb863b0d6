from importlib import import_module

from django.apps import AppConfig


class IngestConfig(AppConfig):
    name = "lineage_app.ingest"

    def ready(self) -> None:
        import_module("lineage_app.ingest.fetching")  # registers its handler
