import django.db.models.deletion
import django.utils.timezone
from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

import owners.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [("owners", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=owners.models.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("counts", models.JSONField(default=dict)),
                ("row_ids", ArrayField(base_field=models.UUIDField(), default=list, size=None)),
                ("id_ranges", models.JSONField(default=dict)),
                ("message_keys", ArrayField(base_field=models.UUIDField(), default=list, size=None)),
                ("updates", models.JSONField(default=list)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="imports", to="owners.owner"
                    ),
                ),
            ],
        ),
    ]
