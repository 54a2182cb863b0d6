from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("work", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="work",
            name="own_failures",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="work",
            name="problem",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="work",
            name="stopped_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddIndex(
            model_name="work",
            index=models.Index(condition=models.Q(("stopped_at__isnull", False)), fields=["id"], name="stopped_work"),
        ),
        migrations.CreateModel(
            name="Deaths",
            fields=[
                ("lease", models.CharField(max_length=120, primary_key=True, serialize=False)),
                ("count", models.PositiveIntegerField()),
            ],
        ),
    ]
