from importlib import import_module

from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "lineage_app.notifications"

    def ready(self) -> None:
        import_module("lineage_app.notifications.delivery")  # registers its handlers
