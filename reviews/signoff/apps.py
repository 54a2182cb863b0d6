from importlib import import_module

from django.apps import AppConfig


class SignoffConfig(AppConfig):
    name = "reviews.signoff"

    def ready(self) -> None:
        import_module("reviews.signoff.actions.waivers")  # registers its kind of proposal
        import_module("reviews.signoff.visibility")  # what a limited auditor sees
        import_module("reviews.signoff.actions.amendments")  # and what closes a request for an amendment
