"""Installs the triggers after every migration."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class JournalConfig(AppConfig):
    name = "lineage_app.journal"

    def ready(self) -> None:
        from lineage_app.journal.triggers import install_triggers

        post_migrate.connect(install_triggers, sender=self)
