from typing import Any

import django.contrib.postgres.fields
import django.db.models.deletion
import pgvector.django
from django.db import migrations, models


def build_text_array() -> "models.Field[Any, Any]":
    return django.contrib.postgres.fields.ArrayField(models.TextField(), blank=True, default=list, size=None)


class Migration(migrations.Migration):
    dependencies = [("memories", "0003_instructions_and_corroborations")]

    operations = [
        migrations.RenameModel("Turn", "Message"),
        migrations.RenameIndex("message", "message_in_order", "turn_in_order"),
        migrations.RenameIndex("message", "message_due", "turn_due"),
        migrations.AddField("message", "read_at", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("message", "deleted_at", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("message", "excluded", build_text_array()),
        migrations.AddField("message", "quotes", build_text_array()),
        migrations.AddField(
            "message", "embedding", pgvector.django.HalfVectorField(editable=False, null=True)
        ),
        migrations.AddField("message", "embedded_with", models.TextField(default="", editable=False)),
        migrations.AddIndex(
            "message",
            models.Index(fields=["owner", "conversation", "stated_at"], name="message_by_conversation"),
        ),
        migrations.AddIndex(
            "message",
            models.Index(
                condition=models.Q(pending__gt=0), fields=["owner", "stated_at"], name="message_pending"
            ),
        ),
        migrations.AddField(
            "statement",
            "source",
            models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="statements",
                to="memories.message",
            ),
        ),
    ]
