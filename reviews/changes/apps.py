from importlib import import_module

from django.apps import AppConfig


class ChangesConfig(AppConfig):
    name = "reviews.changes"

    def ready(self) -> None:
        # They register their handlers.
        for module in (
            "actions.changes",
            "actions.baselines",
            "tasks.run_approvals",
            "tasks.mapping_tables",
            "actions.scope_removals",
            "tasks.validation",
        ):
            import_module(f"{self.name}.{module}")
