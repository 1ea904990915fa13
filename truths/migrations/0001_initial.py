import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
import pgvector.django.halfvec
from django.db import migrations, models

import owners.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("memories", "0001_initial"),
        ("owners", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Truth",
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
                        choices=[("active", "Active"), ("retired", "Retired")],
                        default="active",
                        max_length=20,
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("promoted", "Distilled"),
                            ("user_created", "Added by a person"),
                            ("agent", "Added by an assistant"),
                        ],
                        default="user_created",
                        max_length=20,
                    ),
                ),
                ("pinned", models.BooleanField(default=False)),
                ("score", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("score_parts", models.JSONField(blank=True, default=dict)),
                ("evidence", models.ManyToManyField(blank=True, related_name="truths", to="memories.memory")),
                ("kept_with", models.ManyToManyField(blank=True, to="truths.truth")),
                ("owner", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="owners.owner")),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=owners.models.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("created", "Created"),
                            ("promoted", "Promoted"),
                            ("refined", "Refined"),
                            ("replaced", "Replaced"),
                            ("ended", "Ended"),
                            ("duplicate", "Duplicate"),
                            ("unsupported", "Unsupported"),
                            ("edited", "Edited"),
                            ("deleted", "Deleted"),
                            ("restored", "Restored"),
                            ("undone", "Undone"),
                        ],
                        max_length=20,
                    ),
                ),
                ("before", models.TextField(blank=True)),
                ("after", models.TextField(blank=True)),
                ("generation_before", models.PositiveSmallIntegerField(default=0)),
                ("explanation", models.TextField(blank=True)),
                (
                    "role",
                    models.CharField(
                        choices=[("system", "System"), ("assistant", "Assistant"), ("person", "Person")],
                        max_length=20,
                    ),
                ),
                ("actor", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("undone_at", models.DateTimeField(blank=True, null=True)),
                (
                    "displaced",
                    models.ManyToManyField(blank=True, related_name="displacements", to="memories.memory"),
                ),
                (
                    "evidence",
                    models.ManyToManyField(blank=True, related_name="revisions", to="memories.memory"),
                ),
                ("owner", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="owners.owner")),
                (
                    "rival",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="truths.truth",
                    ),
                ),
                (
                    "truth",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="truths.truth",
                    ),
                ),
            ],
            options={
                "ordering": ["created_at", "id"],
            },
        ),
        migrations.CreateModel(
            name="TruthAccess",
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
                    "truth",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="accesses",
                        to="truths.truth",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="truth",
            index=models.Index(
                condition=models.Q(("pending__gt", 0)), fields=["owner"], name="truth_pending"
            ),
        ),
        migrations.AddIndex(
            model_name="truth",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="truth_due"
            ),
        ),
        migrations.AddIndex(
            model_name="truth",
            index=models.Index(
                condition=models.Q(("deleted_at__isnull", False)), fields=["deleted_at"], name="truth_deleted"
            ),
        ),
        migrations.AddConstraint(
            model_name="truth",
            constraint=models.CheckConstraint(
                condition=models.Q(("deleted_at", None), ("status", "retired"), _connector="OR"),
                name="truth_deleted_is_retired",
            ),
        ),
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(fields=["created_at"], name="revision_recent"),
        ),
        migrations.AddConstraint(
            model_name="truthaccess",
            constraint=models.UniqueConstraint(fields=("truth", "conversation"), name="truth_access_once"),
        ),
    ]
