from django.apps import AppConfig
from django.db.models import Field, ForeignObject

from lineage_app.core.database.lookups import Among


class DatabaseConfig(AppConfig):
    name = "lineage_app.core.database"

    def ready(self) -> None:
        Field.register_lookup(Among)
        ForeignObject.register_lookup(Among)
