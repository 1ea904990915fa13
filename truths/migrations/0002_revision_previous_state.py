from django.db import migrations, models

CAUSES = [
    "created",
    "promoted",
    "refined",
    "replaced",
    "ended",
    "duplicate",
    "unsupported",
    "edited",
    "confirmed",
    "corrected",
    "deleted",
    "restored",
    "undone",
    "reverted",
]


class Migration(migrations.Migration):
    dependencies = [("truths", "0001_initial")]

    operations = [
        migrations.AddField("revision", "stated_at_before", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("revision", "dated_before", models.BooleanField(db_default=True, default=True)),
        migrations.AddField("revision", "is_reverted", models.BooleanField(db_default=False, default=False)),
        migrations.AlterField(
            "revision",
            "cause",
            models.CharField(choices=[(cause, cause.title()) for cause in CAUSES], max_length=20),
        ),
    ]
