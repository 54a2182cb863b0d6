from importlib import import_module

from django.apps import AppConfig


class CorrectionsConfig(AppConfig):
    name = "reviews.changes.corrections"

    def ready(self) -> None:
        import_module(f"{self.name}.effects")  # registers its rules
