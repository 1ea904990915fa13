import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("owners", "0002_api_key_creator")]

    operations = [
        migrations.AddField("owner", "time_zone", models.CharField(blank=True, db_default="", max_length=64)),
        migrations.AddField(
            "apikey",
            "categories",
            django.contrib.postgres.fields.ArrayField(
                models.CharField(max_length=20), blank=True, default=list, size=None
            ),
        ),
        migrations.AddConstraint(
            "apikey",
            models.CheckConstraint(
                condition=models.Q(scope="tool") | models.Q(categories=[]), name="key_limited_is_tool_key"
            ),
        ),
    ]
