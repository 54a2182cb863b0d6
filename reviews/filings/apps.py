from importlib import import_module

from django.apps import AppConfig


class FilingsConfig(AppConfig):
    name = "reviews.filings"

    def ready(self) -> None:
        for module in ("tracing", "adjusting", "defining", "declaring", "upgrading"):  # they register handlers
            import_module(f"{self.name}.{module}")
