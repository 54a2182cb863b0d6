from importlib import import_module

from django.apps import AppConfig


class ChangesConfig(AppConfig):
    name = "reviews.changes"

    def ready(self) -> None:
        # They register their handlers.
        for module in ("actions", "baselines", "enforcing", "references", "scope_removals", "validating"):
            import_module(f"{self.name}.{module}")
