import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
import pgvector.django.halfvec
from django.db import migrations, models

import owners.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("owners", "0001_initial"),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=owners.models.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("pending", models.PositiveIntegerField(default=1)),
                ("due_at", models.DateTimeField(blank=True, null=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("problem", models.TextField(blank=True)),
                ("abstained_by", models.CharField(blank=True, max_length=20)),
                ("content", models.TextField()),
                ("digest", models.UUIDField(editable=False)),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("fact", "Fact"),
                            ("preference", "Preference"),
                            ("goal", "Goal"),
                            ("event", "Event"),
                            ("skill", "Skill"),
                            ("relationship", "Relationship"),
                            ("habit", "Habit"),
                            ("context", "Context"),
                        ],
                        default="fact",
                        max_length=20,
                    ),
                ),
                (
                    "category",
                    models.CharField(
                        choices=[
                            ("personal", "Personal"),
                            ("professional", "Professional"),
                            ("hobbies", "Hobbies"),
                            ("health", "Health"),
                            ("relationships", "Relationships"),
                            ("preferences", "Preferences"),
                            ("goals", "Goals"),
                        ],
                        default="personal",
                        max_length=20,
                    ),
                ),
                ("generation", models.PositiveSmallIntegerField(default=0)),
                ("stated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("dated", models.BooleanField(default=True)),
                ("edited_at", models.DateTimeField(blank=True, null=True)),
                ("deleted_at", models.DateTimeField(blank=True, null=True)),
                ("carried_accesses", models.PositiveIntegerField(default=0)),
                ("carried_accessed_at", models.DateTimeField(blank=True, null=True)),
                ("embedding", pgvector.django.halfvec.HalfVectorField(editable=False)),
                ("embedded_with", models.TextField(editable=False)),
                (
                    "topics",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), editable=False, null=True, size=None
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("active", "Active"), ("superseded", "Superseded"), ("retired", "Retired")],
                        default="active",
                        max_length=20,
                    ),
                ),
                ("importance", models.FloatField(default=0.5)),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("declined", "The judge found nothing lasting in it"),
                            ("dismissed", "The truth that it gave was removed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("verdict_reason", models.TextField(blank=True)),
                ("restored_at", models.DateTimeField(blank=True, null=True)),
                (
                    "merged_into",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="inputs",
                        to="memories.memory",
                    ),
                ),
                ("owner", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="owners.owner")),
                (
                    "same_as",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "memories",
            },
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=owners.models.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("superseded", "Superseded"), ("merged", "Merged")], max_length=20
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("undone_at", models.DateTimeField(blank=True, null=True)),
                ("owner", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="owners.owner")),
                (
                    "cause",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="memories.memory",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Access",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("conversation", models.TextField()),
                ("accessed_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="owners.owner",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="accesses",
                        to="memories.memory",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Statement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("conversation", models.TextField(db_index=True)),
                ("message", models.TextField(blank=True)),
                ("quote", models.TextField(blank=True)),
                ("stated_at", models.DateTimeField()),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="statements",
                        to="memories.memory",
                    ),
                ),
            ],
            options={
                "ordering": ["stated_at", "id"],
            },
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["owner", "digest"], name="memory_by_text"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("pending__gt", 0)), fields=["owner", "stated_at"], name="memory_pending"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="memory_due"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("deleted_at__isnull", False)),
                fields=["deleted_at"],
                name="memory_deleted",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "active")),
                fields=("owner", "digest"),
                name="memory_active_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(("importance__range", (0, 1))), name="memory_importance_0_to_1"
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("deleted_at", None), ("merged_into", None)),
                    ("status", "retired"),
                    _connector="OR",
                ),
                name="memory_merged_or_deleted_is_retired",
            ),
        ),
        migrations.AddIndex(
            model_name="change",
            index=models.Index(fields=["created_at"], name="change_recent"),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(fields=["owner", "accessed_at"], name="access_by_owner"),
        ),
        migrations.AddConstraint(
            model_name="access",
            constraint=models.UniqueConstraint(fields=("memory", "conversation"), name="access_once"),
        ),
        migrations.AddConstraint(
            model_name="statement",
            constraint=models.UniqueConstraint(fields=("memory", "conversation"), name="statement_once"),
        ),
    ]
