from importlib import import_module

from django.apps import AppConfig


class ProposalsConfig(AppConfig):
    name = "reviews.proposals"

    def ready(self) -> None:
        import_module("reviews.proposals.actions.policies")  # registers its kind of proposal
