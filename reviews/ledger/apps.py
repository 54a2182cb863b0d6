from importlib import import_module

from django.apps import AppConfig


class LedgerConfig(AppConfig):
    name = "reviews.ledger"

    def ready(self) -> None:
        import_module("reviews.ledger.actions")  # registers its receiver
