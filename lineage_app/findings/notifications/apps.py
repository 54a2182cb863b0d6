from importlib import import_module

from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "lineage_app.findings.notifications"

    def ready(self) -> None:
        import_module("lineage_app.findings.notifications.tasks")  # registers its handlers
