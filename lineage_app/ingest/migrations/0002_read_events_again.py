"""Gives a graph that 1.0.0 built the current reading of its events."""

import uuid
from collections import defaultdict

from django.apps.registry import Apps
from django.db import migrations, models

from lineage_app.formats.platforms import is_local_name
from tieout_engine.names import Name


def separate_local_names(apps: Apps, schema_editor: object) -> None:
    """No event takes an alias back, so those that Flink's table names made are removed here."""
    alias, dataset = apps.get_model("graph", "Alias"), apps.get_model("graph", "Dataset")
    groups = set()
    for link in list(alias.objects.filter(is_manual=False).select_related("first", "second")):
        first, second = (Name(side.namespace, side.name) for side in (link.first, link.second))
        if is_local_name(first, second) or is_local_name(second, first):
            groups.add(link.first.group)
            link.delete()
    for group in groups - {""}:
        members = dataset.objects.filter(group=group)
        links = alias.objects.filter(first__in=members, holds=True).values_list("first__key", "second__key")
        rows, neighbours = list(members), defaultdict(set)
        for one, other in [*links, *((each.key, each.folded_key) for each in rows if each.folded_key)]:
            neighbours[one].add(other)
            neighbours[other].add(one)
        for each in rows:
            joined = {each.key}
            while reached := {other for key in joined for other in neighbours[key]} - joined:
                joined |= reached
            keys = [row.folded_key or row.key for row in rows if row.key in joined]
            each.group = min(keys) if len(keys) > 1 or each.folded_key else ""
        dataset.objects.bulk_update(rows, ["group"], batch_size=500)


def request_rereading(apps: Apps, schema_editor: object) -> None:
    if last := apps.get_model("ingest", "Intake").objects.order_by("pk").last():
        apps.get_model("graph", "ColumnMap").objects.update(has_edges=False)
        apps.get_model("work", "Work").objects.create(kind="ingest.reread", key=last.pk, request_id=uuid.uuid4())


class Migration(migrations.Migration):
    dependencies = [("ingest", "0001_initial"), ("graph", "0002_readers_and_corrections"), ("work", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="intake",
            name="dismissal",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=models.PROTECT,
                related_name="+",
                to="journal.entry",
            ),
        ),
        migrations.AlterField(
            model_name="intake",
            name="state",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("done", "In the graph"),
                    ("quarantined", "Quarantined"),
                    ("dismissed", "Dismissed"),
                ],
                db_default="pending",
                max_length=11,
            ),
        ),
        migrations.RunPython(separate_local_names),
        migrations.RunPython(request_rereading),
    ]
