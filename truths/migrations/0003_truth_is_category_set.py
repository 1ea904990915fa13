from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("truths", "0002_revision_previous_state")]

    operations = [
        migrations.AddField("truth", "is_category_set", models.BooleanField(db_default=False, default=False)),
    ]
