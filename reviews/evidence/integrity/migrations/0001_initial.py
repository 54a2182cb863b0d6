import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Verification",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "result",
                    models.CharField(
                        choices=[("passed", "Passed"), ("failed", "Failed"), ("unfinished", "Unfinished")],
                        max_length=10,
                    ),
                ),
                ("problem", models.TextField(blank=True, help_text="The first thing that is wrong.")),
                ("checks", models.JSONField(help_text="Those that held, each as {what, count}.")),
                (
                    "stopped_at",
                    models.TextField(blank=True, help_text="The check that did not. None after it was made."),
                ),
                (
                    "occasion",
                    models.CharField(
                        choices=[("schedule", "Schedule"), ("request", "Request"), ("command", "Command line")],
                        max_length=10,
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
