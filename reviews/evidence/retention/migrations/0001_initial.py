import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("filings", "0001_initial"),
        ("journal", "0001_initial"),
        ("proposals", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="DryRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("tallies_json", models.JSONField(default=list)),
                ("due_filings", models.JSONField(default=list)),
                ("held_filings", models.JSONField(default=list)),
                (
                    "made_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Expiry",
            fields=[
                (
                    "proposal",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="expiry",
                        serialize=False,
                        to="proposals.proposal",
                    ),
                ),
                ("removed", models.JSONField(default=dict)),
                (
                    "spared",
                    models.PositiveBigIntegerField(
                        default=0, help_text="Listed, but held or needed when its turn came."
                    ),
                ),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "dry_run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="expiry", to="retention.dryrun"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "expiries",
            },
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "covers",
                    models.CharField(
                        choices=[
                            ("everything", "Everything"),
                            ("filing", "A filing"),
                            ("periods", "An entity’s periods"),
                            ("namespace", "A namespace, or one of its jobs"),
                        ],
                        max_length=10,
                    ),
                ),
                ("entity", models.CharField(blank=True, max_length=200)),
                ("first_period", models.DateField(null=True)),
                ("last_period", models.DateField(null=True)),
                ("namespace", models.TextField(blank=True)),
                ("job", models.TextField(blank=True)),
                ("reason", models.TextField()),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="journal.entry"
                    ),
                ),
                (
                    "filing",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="filings.filing"
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.TextField()),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="journal.entry"
                    ),
                ),
                (
                    "hold",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="release", to="retention.hold"
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Term",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "years",
                    models.PositiveSmallIntegerField(default=7, help_text="For what is or was in regulatory scope."),
                ),
                ("analytics_days", models.PositiveSmallIntegerField(default=400, help_text="For everything else.")),
                (
                    "entry",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="journal.entry"
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="dryrun",
            name="term",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="retention.term"
            ),
        ),
        migrations.CreateModel(
            name="Listed",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "part",
                    models.CharField(
                        choices=[
                            ("filings", "Filings"),
                            ("runs", "Runs"),
                            ("quarantined", "Quarantined events"),
                            ("item_files", "Files of item records"),
                            ("snapshots", "Snapshots"),
                        ],
                        max_length=11,
                    ),
                ),
                ("number", models.BigIntegerField()),
                ("is_held", models.BooleanField()),
                (
                    "dry_run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="listed",
                        to="retention.dryrun",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "listed",
                "constraints": [models.UniqueConstraint(fields=("dry_run", "part", "number"), name="listed_once")],
            },
        ),
        migrations.AddConstraint(
            model_name="term",
            constraint=models.CheckConstraint(
                condition=models.Q(("years__range", (5, 100))), name="five_years_at_least"
            ),
        ),
        migrations.AddConstraint(
            model_name="term",
            constraint=models.CheckConstraint(
                condition=models.Q(("analytics_days__range", (30, 1825))), name="analytics_is_kept_for_less"
            ),
        ),
    ]
