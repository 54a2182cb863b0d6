from importlib import import_module

from django.apps import AppConfig


class LedgerConfig(AppConfig):
    name = "reviews.filings.ledger"

    def ready(self) -> None:
        import_module("reviews.filings.ledger.actions")  # registers its receiver
