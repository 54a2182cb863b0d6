import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models

import lineage_app.core.database.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("journal", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Policy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("threshold", lineage_app.core.database.fields.MoneyField(null=True)),
                ("days_to_decide", models.PositiveSmallIntegerField(default=5)),
                ("days_to_ratify", models.PositiveSmallIntegerField(default=3)),
                ("days_to_file", models.PositiveSmallIntegerField(default=30)),
                ("requires_line_review", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name_plural": "policies",
            },
        ),
        migrations.CreateModel(
            name="HistoricalPolicy",
            fields=[
                ("id", models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID")),
                ("threshold", lineage_app.core.database.fields.MoneyField(null=True)),
                ("days_to_decide", models.PositiveSmallIntegerField(default=5)),
                ("days_to_ratify", models.PositiveSmallIntegerField(default=3)),
                ("days_to_file", models.PositiveSmallIntegerField(default=30)),
                ("requires_line_review", models.BooleanField(default=False)),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical policy",
                "verbose_name_plural": "historical policies",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("change", "Change"),
                            ("baseline", "Baseline"),
                            ("adjustment", "Adjustment"),
                            ("waiver", "Waiver"),
                            ("redefinition", "Redefinition"),
                            ("scope_removal", "Removal from scope"),
                            ("mend", "Mend"),
                            ("expiry", "Expiry"),
                        ],
                        max_length=20,
                    ),
                ),
                ("key", models.CharField(db_index=True, max_length=64)),
                ("title", models.TextField()),
                ("reason", models.TextField()),
                ("about", models.TextField()),
                ("details", models.JSONField(default=list)),
                ("content", models.JSONField(default=dict)),
                (
                    "effect",
                    lineage_app.core.database.fields.MoneyField(
                        help_text="In dollars, without a sign. None where it is not known.", null=True
                    ),
                ),
                (
                    "author",
                    models.CharField(blank=True, help_text="The person behind a pipeline's proposal.", max_length=254),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("validating", "Validating"),
                            ("validated", "Awaiting a decision"),
                            ("failed", "Failed validation"),
                            ("returned", "Returned"),
                            ("approved", "Approved"),
                            ("done", "Done"),
                            ("rejected", "Rejected"),
                            ("withdrawn", "Withdrawn"),
                            ("revoked", "Revoked"),
                        ],
                        db_index=True,
                        max_length=10,
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=1)),
                ("digest", models.CharField(max_length=64)),
                ("approvers_needed", models.PositiveSmallIntegerField(default=1)),
                ("proposed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField()),
                ("approved_by", models.TextField(blank=True)),
                ("approved_at", models.DateTimeField(null=True)),
                ("effective_from", models.DateField(null=True)),
                ("effective_until", models.DateField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "proposer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "choice",
                    models.CharField(
                        choices=[
                            ("approve", "Approved"),
                            ("reject", "Rejected"),
                            ("return", "Returned"),
                            ("withdraw", "Withdrawn"),
                            ("revoke", "Revoked"),
                        ],
                        max_length=8,
                    ),
                ),
                ("comment", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                ("effective_from", models.DateField(null=True)),
                ("effective_until", models.DateField(null=True)),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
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
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="decisions", to="proposals.proposal"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=255)),
                ("stored_as", models.CharField(max_length=71)),
                ("size", models.BigIntegerField()),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="attachments", to="proposals.proposal"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddConstraint(
            model_name="proposal",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ("validating", "validated", "failed", "returned"))),
                fields=("key",),
                name="one_open_proposal",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                fields=("proposal", "digest", "made_by", "choice"), name="a_person_decides_once"
            ),
        ),
    ]
