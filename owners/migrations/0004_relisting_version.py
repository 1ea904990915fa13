from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("owners", "0003_time_zone_and_key_categories"),
    ]

    operations = [
        migrations.AddField(
            model_name="owner",
            name="relisting_version",
            field=models.BigIntegerField(db_default=-1, default=-1, editable=False),
        ),
    ]
