from django.apps import AppConfig
from django.db.models.signals import post_migrate

from lineage_app.accounts.triggers import keep_people


class AccountsConfig(AppConfig):
    name = "lineage_app.accounts"

    def ready(self) -> None:
        post_migrate.connect(keep_people, sender=self)
