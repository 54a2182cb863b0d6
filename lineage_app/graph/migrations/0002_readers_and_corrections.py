import django.db.models.deletion
from django.db import migrations, models

# The inputs of a job event were stored only as the sources of its column edges.
FROM_JOB_EVENTS = """
    INSERT INTO graph_reader (job_id, dataset_id, declared_at)
    SELECT w.job_id, c.dataset_id, max(w.declared_at)
    FROM graph_writer w
    JOIN graph_columnedge e ON e.column_map_id = w.declared_map_id
    JOIN graph_column c ON c.id = e.source_id
    GROUP BY w.job_id, c.dataset_id
"""
FROM_RUNS = """
    INSERT INTO graph_reader (job_id, dataset_id)
    SELECT r.job_id, i.dataset_id FROM graph_runinput i JOIN graph_run r ON r.id = i.run_id
    EXCEPT SELECT job_id, dataset_id FROM graph_reader
"""


class Migration(migrations.Migration):
    dependencies = [
        ("graph", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="description",
            name="lifecycle",
            field=models.CharField(blank=True, default="", help_text="ALTER, CREATE or DROP.", max_length=6),
        ),
        migrations.AddField(
            model_name="description",
            name="local_names",
            field=models.JSONField(default=list, help_text="What the run's own SQL may call the dataset."),
        ),
        migrations.AddField(
            model_name="alias",
            name="is_split",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="alias",
            name="corrected_at",
            field=models.DateTimeField(db_column="mended_at", null=True),
        ),
        migrations.AddField(
            model_name="historicalmanualtag",
            name="is_removal",
            field=models.BooleanField(default=False, help_text="The tag does not hold, whatever events say of it."),
        ),
        migrations.AddField(
            model_name="manualtag",
            name="is_removal",
            field=models.BooleanField(default=False, help_text="The tag does not hold, whatever events say of it."),
        ),
        migrations.AddField(
            model_name="run",
            name="engine",
            field=models.TextField(blank=True, db_default=""),
        ),
        # The field is renamed, and keeps its column.
        migrations.AlterField("job", "mended_at", models.DateTimeField(null=True, db_column="mended_at")),
        migrations.RenameField("job", "mended_at", "corrected_at"),
        migrations.CreateModel(
            name="Reader",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("declared_at", models.DateTimeField(null=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="readers",
                        to="graph.dataset",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reads",
                        to="graph.job",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("job", "dataset"), name="one_reader_a_job_and_dataset")
                ],
            },
        ),
        migrations.RunSQL([FROM_JOB_EVENTS, FROM_RUNS], migrations.RunSQL.noop),
    ]
