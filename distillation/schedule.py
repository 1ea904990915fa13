"""When the nightly run is due. The schedule is the PeriodicTask row that the admin edits."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta

from django.db.models import Max, Min
from django.utils import timezone
from django_celery_beat.models import CrontabSchedule, PeriodicTask

from distillation.models import Run
from owners.models import Owner

NIGHTLY_TASK = "distillation.nightly"


def save_schedule(task: PeriodicTask) -> None:
    """Save `task`. A changed schedule takes effect now, so its past occurrences do not count as missed."""
    if not PeriodicTask.objects.filter(pk=task.pk, crontab=task.crontab, enabled=task.enabled).exists():
        task.start_time = timezone.now()
    task.save()


def iter_occurrences(crontab: CrontabSchedule, start: datetime, end: datetime) -> Iterator[datetime]:
    """Yield the occurrences of `crontab` after `start` and no later than `end`.

    At a daylight-saving change, a skipped local time occurs an hour later and a repeated one occurs once.
    """
    schedule, zone = crontab.schedule, crontab.timezone
    times = [time(hour, minute) for hour in schedule.hour for minute in schedule.minute]
    day = start.astimezone(zone).date() - timedelta(days=1)  # a skipped time can move past midnight
    while day <= end.astimezone(zone).date():
        if (
            day.month in schedule.month_of_year
            and day.day in schedule.day_of_month
            and day.isoweekday() % 7 in schedule.day_of_week
        ):
            occurrences = sorted(datetime.combine(day, local, zone).astimezone(UTC) for local in times)
            yield from (occurrence for occurrence in occurrences if start < occurrence <= end)
        day += timedelta(days=1)


def is_nightly_run_due(sent_by_beat: bool) -> bool:
    """Return whether an occurrence has passed since the last nightly run and the last edit of the schedule.

    Call it in the transaction that records the run. The row lock serializes beat's task and the sweep.
    """
    task = PeriodicTask.objects.select_for_update().filter(task=NIGHTLY_TASK, enabled=True).first()
    if not task or not task.crontab:
        return sent_by_beat
    nightly_runs = Run.objects.filter(owner=None, trigger=Run.Trigger.NIGHTLY)
    last_run_at = nightly_runs.aggregate(latest=Max("started_at"))["latest"]
    start = max(filter(None, (last_run_at, task.start_time)), default=None)
    if start is None and sent_by_beat:
        return True
    start = start or Owner.objects.aggregate(earliest=Min("created_at"))["earliest"]
    return start is not None and any(iter_occurrences(task.crontab, start, timezone.now()))
