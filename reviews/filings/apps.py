from importlib import import_module

from django.apps import AppConfig


class FilingsConfig(AppConfig):
    name = "reviews.filings"

    def ready(self) -> None:
        for module in (
            "tasks.line_proofs",
            "actions.adjustments",
            "actions.reports",
            "actions.declarations",
            "tasks.upgrades",
        ):  # they register handlers
            import_module(f"{self.name}.{module}")
