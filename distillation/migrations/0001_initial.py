import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import owners.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("owners", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Spending",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=owners.models.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("command", "Command"),
                            ("nightly", "Nightly"),
                            ("manual", "Manual"),
                            ("fresh", "New memories"),
                        ],
                        max_length=20,
                    ),
                ),
                ("judge", models.CharField(max_length=20)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("due_at", models.DateTimeField(blank=True, null=True)),
                ("error", models.TextField(blank=True)),
                ("extracted", models.PositiveIntegerField(default=0)),
                ("weighed", models.PositiveIntegerField(default=0)),
                ("candidates", models.PositiveIntegerField(default=0)),
                ("promoted", models.PositiveIntegerField(default=0)),
                ("declined", models.PositiveIntegerField(default=0)),
                ("refined", models.PositiveIntegerField(default=0)),
                ("superseded", models.PositiveIntegerField(default=0)),
                ("memories_superseded", models.PositiveIntegerField(default=0)),
                ("conflicts_opened", models.PositiveIntegerField(default=0)),
                ("auto_resolved", models.PositiveIntegerField(default=0)),
                ("merged", models.PositiveIntegerField(default=0)),
                ("abstained", models.PositiveIntegerField(default=0)),
                ("failed", models.PositiveIntegerField(default=0)),
                ("judge_calls", models.PositiveIntegerField(default=0)),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="owners.owner",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("due_at__isnull", False)), fields=("owner",), name="run_owed_once"
                    )
                ],
            },
        ),
    ]
