"""Each scheduled time starts exactly one nightly run."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from django_celery_beat.models import CrontabSchedule, PeriodicTask

from distillation import tasks
from distillation.models import Run
from distillation.schedule import NIGHTLY_TASK, iter_occurrences
from tests.dashboard_helpers import create_logged_in_client, post_form


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def create_schedule(hour, minute=0, zone="UTC"):
    PeriodicTask.objects.filter(task=NIGHTLY_TASK).delete()
    crontab = CrontabSchedule.objects.get_or_create(minute=str(minute), hour=str(hour), timezone=zone)[0]
    return PeriodicTask.objects.create(name="Nightly", task=NIGHTLY_TASK, crontab=crontab)


def run_tasks_at(utc_time, *functions):
    """By default, run the sweep and then beat's task."""
    with time_machine.travel(parse_utc(utc_time), tick=False):
        for function in functions or (tasks.enqueue_pending_work, tasks.run_nightly):
            function()


def edit_schedule(task, when):
    client = create_logged_in_client(User.objects.create_superuser("root"))
    post_form(
        client, "django_celery_beat_periodictask_change", task, when=when, time_zone="UTC", enabled="on"
    )


def get_start_times():
    runs = Run.objects.filter(owner=None).order_by("started_at")
    return [f"{run.started_at:%m-%d %H:%M}" for run in runs]


def test_moving_the_time_starts_no_run_before_the_new_time(db):
    task = create_schedule(hour=3)
    run_tasks_at("2027-05-01 03:00")
    run_tasks_at("2027-05-01 14:00", lambda: edit_schedule(task, "05:00"))
    for utc_time in ("2027-05-01 14:01", "2027-05-02 03:00", "2027-05-02 05:00", "2027-05-02 05:01"):
        run_tasks_at(utc_time)
    assert get_start_times() == ["05-01 03:00", "05-02 05:00"]


def test_saving_an_unchanged_schedule_keeps_a_missed_run_due(db):
    task = create_schedule(hour=3)
    run_tasks_at("2027-05-01 03:00")
    run_tasks_at("2027-05-02 09:00", lambda: edit_schedule(task, "03:00"), tasks.enqueue_pending_work)
    assert get_start_times() == ["05-01 03:00", "05-02 09:00"]


def test_delayed_nightly_task_does_not_repeat_the_run_that_the_sweep_started(db):
    create_schedule(hour=3)
    run_tasks_at("2027-05-01 03:00")
    run_tasks_at("2027-05-02 03:01", tasks.enqueue_pending_work)
    run_tasks_at("2027-05-02 04:30", tasks.run_nightly, tasks.run_nightly)
    assert get_start_times() == ["05-01 03:00", "05-02 03:01"]


@pytest.mark.parametrize(
    ("zone", "expected"),
    [
        ("Europe/Berlin", ["03-27 01:30", "03-28 01:30", "03-29 00:30"]),  # 02:30 is skipped on 28 March
        ("Europe/Berlin", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),  # 02:30 repeats on 31 October
        ("Australia/Sydney", ["04-02 15:30", "04-03 15:30", "04-04 16:30"]),
    ],
)
def test_one_run_per_night_across_a_daylight_saving_change(zone, expected, db):
    create_schedule(hour=2, minute=30, zone=zone)
    start = datetime.fromisoformat(f"2027-{expected[0]}")
    for half_hours in range(110):
        run_tasks_at(str(start + timedelta(minutes=30 * half_hours)))
    assert get_start_times() == expected


def test_occurrence_respects_the_day_fields():
    sundays_in_june = CrontabSchedule(minute="0", hour="3", day_of_week="sun", month_of_year="6")
    start = parse_utc("2027-05-01 00:00")
    assert not any(iter_occurrences(sundays_in_june, start, parse_utc("2027-06-06 02:59")))
    assert any(iter_occurrences(sundays_in_june, start, parse_utc("2027-06-06 03:00")))
