from typing import Any

from django.db import migrations


def add_entities(apps: Any, schema_editor: Any) -> None:
    entity, database = apps.get_model("entities", "Entity"), schema_editor.connection.alias
    codes = apps.get_model("filings", "Filing").objects.using(database).values_list("entity", flat=True)
    records = (entity(code=code) for code in codes.order_by("entity").distinct())
    entity.objects.using(database).bulk_create(records, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("entities", "0001_initial"), ("filings", "0001_initial")]

    operations = [migrations.RunPython(add_entities, migrations.RunPython.noop)]
