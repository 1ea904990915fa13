import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import owners.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("memories", "0001_initial"),
        ("owners", "0001_initial"),
        ("truths", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Conflict",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=owners.models.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("existing_content", models.TextField()),
                ("proposed_content", models.TextField(blank=True)),
                ("refines", models.BooleanField(default=False)),
                ("explanation", models.TextField(blank=True)),
                ("strength", models.FloatField(default=0)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("accepted", "Accepted"),
                            ("rejected", "Rejected"),
                            ("merged", "Merged"),
                            ("kept_both", "Kept Both"),
                            ("auto_resolved", "Auto Resolved"),
                            ("obsolete", "Obsolete"),
                        ],
                        default="open",
                        max_length=20,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("protected", "The truth is protected, so it never changes by itself."),
                            ("unsure", "The judge was not sure."),
                            ("undated", "There is no date to tell which was said last."),
                            ("weak", "The evidence is not yet strong enough."),
                            ("tool", "An assistant asked to change a truth that the person vouches for."),
                        ],
                        default="weak",
                        max_length=20,
                    ),
                ),
                ("stated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("resolved_at", models.DateTimeField(blank=True, null=True)),
                ("resolved_by", models.TextField(blank=True)),
                (
                    "evidence",
                    models.ManyToManyField(blank=True, related_name="conflicts", to="memories.memory"),
                ),
                ("owner", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="owners.owner")),
                (
                    "rival",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="challenges",
                        to="truths.truth",
                    ),
                ),
                (
                    "truth",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conflicts",
                        to="truths.truth",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "open")), fields=["owner"], name="conflict_open"
                    )
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("strength__range", (0, 1))), name="conflict_strength_0_to_1"
                    )
                ],
            },
        ),
    ]
