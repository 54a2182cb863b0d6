from importlib import import_module

from django.apps import AppConfig


class RetentionConfig(AppConfig):
    name = "reviews.evidence.retention"

    def ready(self) -> None:
        for module in (
            "tasks.dry_runs",
            "actions.expiries",
            "tasks.expiries",
            "uploads",
        ):  # they register their handlers and rules
            import_module(f"{self.name}.{module}")
