from importlib import import_module

from django.apps import AppConfig


class FilingsConfig(AppConfig):
    name = "reviews.filings"

    def ready(self) -> None:
        import_module("reviews.filings.tracing")  # registers its handlers
