import django.contrib.postgres.fields
from django.db import migrations, models

FILL_EARLIER_DATES = """
    UPDATE memories_memory AS memory SET earlier_dates = earlier.dates
    FROM (
        SELECT memory_id, array_agg(statement.stated_at ORDER BY statement.stated_at) AS dates
        FROM memories_statement AS statement JOIN memories_memory AS parent ON parent.id = memory_id
        WHERE statement.stated_at < parent.stated_at - interval '1 day'
        GROUP BY memory_id
    ) AS earlier
    WHERE memory.id = earlier.memory_id
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0006_mention_search")]

    operations = [
        migrations.AddField("memory", "expires_at", models.DateTimeField(blank=True, null=True)),
        migrations.AddField(
            "memory", "is_category_set", models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField("memory", "utc_offset", models.SmallIntegerField(blank=True, null=True)),
        migrations.AddField("message", "utc_offset", models.SmallIntegerField(blank=True, null=True)),
        migrations.AddField(
            "memory",
            "earlier_dates",
            django.contrib.postgres.fields.ArrayField(
                models.DateTimeField(), blank=True, db_default=[], default=list, size=None
            ),
        ),
        migrations.AddIndex(
            "message",
            models.Index(
                condition=models.Q(deleted_at__isnull=False), fields=["deleted_at"], name="message_deleted"
            ),
        ),
        migrations.RunSQL(FILL_EARLIER_DATES, migrations.RunSQL.noop),
    ]
