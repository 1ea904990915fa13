from typing import Any

from django.conf import settings
from django.db import migrations
from django.utils import timezone


def install_queues(apps: Any, schema_editor: Any) -> None:
    """pgmq as plain SQL, which needs neither an extension on the server nor a superuser."""
    from pgmq import get_embedded_install_sql

    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('pgmq.meta')")
        if cursor.fetchone()[0] is None:
            cursor.execute(get_embedded_install_sql())


def seed_schedule(apps: Any, schema_editor: Any) -> None:
    """Rows, written once: `beat_schedule` would overwrite the admin's edits at every start."""
    tasks = apps.get_model("django_celery_beat", "PeriodicTask").objects
    crontabs = apps.get_model("django_celery_beat", "CrontabSchedule").objects
    intervals = apps.get_model("django_celery_beat", "IntervalSchedule").objects
    tasks.create(
        name="Nightly distillation",
        task="distillation.nightly",
        description="Merges and promotes each owner's memories.",
        crontab=crontabs.create(minute="0", hour="3", timezone=settings.TIME_ZONE),
    )
    tasks.create(
        name="Sweep",
        task="distillation.sweep",
        description="Picks up waiting work and a missed night, and erases what was deleted 30 days ago.",
        interval=intervals.create(every=1, period="minutes"),
        expire_seconds=60,
    )
    # Beat notices an edit by comparing with this row, so without one it would miss the first.
    changes = apps.get_model("django_celery_beat", "PeriodicTasks").objects
    changes.update_or_create(ident=1, defaults={"last_update": timezone.now()})


class Migration(migrations.Migration):
    dependencies = [("django_celery_beat", "0019_alter_periodictasks_options")]
    operations = [migrations.RunPython(install_queues), migrations.RunPython(seed_schedule)]
