from importlib import import_module

from django.apps import AppConfig


class EvidenceConfig(AppConfig):
    name = "reviews.evidence"

    def ready(self) -> None:
        import_module("reviews.evidence.tasks")  # registers its handler
