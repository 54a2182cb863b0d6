from importlib import import_module

from django.apps import AppConfig


class SignoffConfig(AppConfig):
    name = "reviews.signoff"

    def ready(self) -> None:
        import_module("reviews.signoff.waiving")  # registers its kind of proposal
        import_module("reviews.signoff.visibility")  # and what a limited auditor sees
