import secrets
from typing import Any

from django.db import migrations, models


def make_key(apps: Any, schema_editor: Any) -> None:
    """Now, so that showing a mask never has to write."""
    apps.get_model("web", "MaskKey").objects.create(pk=1)


class Migration(migrations.Migration):
    dependencies = [("web", "0001_submissions")]

    operations = [
        migrations.CreateModel(
            name="MaskKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("secret", models.CharField(default=secrets.token_hex, max_length=64)),
            ],
        ),
        migrations.RunPython(make_key, migrations.RunPython.noop),
    ]
