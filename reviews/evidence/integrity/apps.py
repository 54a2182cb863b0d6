from importlib import import_module

from django.apps import AppConfig


class IntegrityConfig(AppConfig):
    name = "reviews.evidence.integrity"

    def ready(self) -> None:
        import_module(f"{self.name}.actions")  # it registers its handler and its sweep
        import_module(f"{self.name}.queries")  # and what blocks signatures
