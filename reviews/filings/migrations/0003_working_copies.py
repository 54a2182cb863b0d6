"""Makes a draft a working copy, gives each blank line a row, and stores a trace once for the lines that share it."""

import zlib
from collections import Counter
from typing import Any

import django.db.models.deletion
import msgspec
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.utils import timezone

import lineage_app.core.database.fields
import tieout_engine.verdicts
from tieout_engine.digests import sha256


def convert(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    is_sqlite = schema_editor.connection.vendor == "sqlite"
    # The triggers are installed again after the migrations, as their tables now need them.
    for table in ("filings_filing", "filings_filedline", "filings_lineproof"):
        for name in ("no_update", "no_delete") if is_sqlite else (f"is_evidence ON {table}", f"is_frozen ON {table}"):
            schema_editor.execute(f"DROP TRIGGER IF EXISTS {table}_{name}")
    filings = apps.get_model("filings", "Filing").objects
    filings.update(pinned_at=models.F("created_at"))
    filings.exclude(freeze=None).update(is_frozen=True)
    for filing in filings.order_by("pk"):
        _share_traces(apps, filing)
        _add_blank_lines(apps, filing)
    if not is_sqlite:  # or its tables could not be altered again in this transaction
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


def _share_traces(apps: StateApps, filing: Any) -> None:
    documents, counts = apps.get_model("filings", "Document").objects, Counter[str]()
    for name in ("LineProof", "LaterProof"):
        proofs = apps.get_model("filings", name).objects.filter(line__filing=filing)
        for proof in proofs.select_related("line").iterator(100):
            digest = sha256(proof.trace_json.encode())
            changes = {"trace_document": documents.get_or_create(pk=digest, defaults={"text": proof.trace_json})[0]}
            if name == "LineProof":
                counts[proof.status] += 1
                changes |= dict.fromkeys(("digest", "review_digest"), _digest(proof))  # marks were bound to it too
            proofs.filter(pk=proof.pk).update(**changes)
    apps.get_model("filings", "Progress").objects.filter(filing=filing).update(**counts)


def _digest(proof: Any) -> str:
    line = {"definition": proof.line.pinned_definition, "filed": proof.line.filed, "adjustments": proof.adjustments}
    found = {"trace": msgspec.Raw(proof.trace_json), "cell": msgspec.Raw(proof.cell_json or "null")}
    return sha256(
        msgspec.json.encode(line | found | {"status": proof.status, "computed": proof.computed}, order="sorted")
    )


def _add_blank_lines(apps: StateApps, filing: Any) -> None:
    """Gives each line its place, and adds the blank ones, whose definitions only the journal had."""
    lines, proofs = (apps.get_model("filings", name).objects for name in ("FiledLine", "LineProof"))
    payload = apps.get_model("journal", "Payload").objects.get(pk=filing.entry_id)
    for position, pinned in enumerate(msgspec.json.decode(zlib.decompress(payload.compressed))["lines"]):
        place, state = {"filing": filing, "code": pinned["code"]}, {"is_frozen": filing.is_frozen}
        if pinned["code"] in filing.blank_codes:
            proofs.create(line=lines.create(**place, pinned_definition=pinned), status="blank", **state)
        lines.filter(**place).update(position=position, **state)


class Migration(migrations.Migration):
    dependencies = [
        ("filings", "0002_proofs_and_declarations"),
    ]

    operations = [
        migrations.CreateModel(
            name="Document",
            fields=[
                (
                    "digest",
                    lineage_app.core.database.fields.DigestField(max_length=64, primary_key=True, serialize=False),
                ),
                ("text", models.TextField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AlterModelOptions(
            name="filedline",
            options={"ordering": ["position", "id"]},
        ),
        migrations.AddField(
            model_name="filedline",
            name="is_frozen",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="filedline",
            name="is_given",
            field=models.BooleanField(default=True, help_text="Otherwise it takes the pipeline's value, as adjusted."),
        ),
        migrations.AddField(
            model_name="filedline",
            name="position",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="filedline",
            name="text",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AddField(
            model_name="filing",
            name="currency",
            field=models.CharField(default="USD", max_length=3),
        ),
        migrations.AddField(
            model_name="filing",
            name="is_frozen",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="filing",
            name="revision",
            field=models.PositiveIntegerField(default=0, help_text="How often people have changed the draft."),
        ),
        migrations.AddField(
            model_name="historicalreport",
            name="currency",
            field=models.CharField(default="USD", max_length=3),
        ),
        migrations.AddField(
            model_name="historicalreport",
            name="form_json",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="lineproof",
            name="digest",
            field=models.CharField(blank=True, default="", help_text="What a signature binds to.", max_length=64),
        ),
        migrations.AddField(
            model_name="lineproof",
            name="review_digest",
            field=models.CharField(blank=True, default="", help_text="What a review mark binds to.", max_length=64),
        ),
        migrations.AddField(
            model_name="progress",
            name="broken",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="progress",
            name="pending",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="progress",
            name="proven",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="progress",
            name="recorded",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="report",
            name="currency",
            field=models.CharField(default="USD", max_length=3),
        ),
        migrations.AddField(
            model_name="report",
            name="form_json",
            field=models.JSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="filedline",
            name="filed",
            field=lineage_app.core.database.fields.MoneyField(null=True),
        ),
        migrations.AddField(
            model_name="filing",
            name="pinned_at",
            field=models.DateTimeField(
                default=timezone.now,
                help_text="When it was created or last refreshed. It rests on the runs known then.",
            ),
            preserve_default=False,
        ),
        migrations.AlterField(
            model_name="laterproof",
            name="status",
            field=models.CharField(
                choices=[
                    ("broken", "Broken"),
                    ("pending", "Pending"),
                    ("recorded", "Recorded"),
                    ("proven", "Proven"),
                    ("blank", "Blank"),
                    ("entered", "Entered"),
                ],
                default=tieout_engine.verdicts.Status["PENDING"],
                max_length=8,
            ),
        ),
        migrations.AlterField(
            model_name="lineproof",
            name="status",
            field=models.CharField(
                choices=[
                    ("broken", "Broken"),
                    ("pending", "Pending"),
                    ("recorded", "Recorded"),
                    ("proven", "Proven"),
                    ("blank", "Blank"),
                    ("entered", "Entered"),
                ],
                default=tieout_engine.verdicts.Status["PENDING"],
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="filing",
            name="form_document",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="filings.document",
            ),
        ),
        migrations.AddField(
            model_name="laterproof",
            name="hops_document",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="filings.document",
            ),
        ),
        migrations.AddField(
            model_name="laterproof",
            name="trace_document",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="filings.document",
            ),
        ),
        migrations.AddField(
            model_name="lineproof",
            name="hops_document",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="filings.document",
            ),
        ),
        migrations.AddField(
            model_name="lineproof",
            name="trace_document",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="filings.document",
            ),
        ),
        migrations.RunPython(convert),
        migrations.RemoveField(
            model_name="filing",
            name="blank_codes",
        ),
        migrations.RemoveField(
            model_name="laterproof",
            name="trace_json",
        ),
        migrations.RemoveField(
            model_name="lineproof",
            name="trace_json",
        ),
    ]
