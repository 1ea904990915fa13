"""Runs, keys, owners and the schedule."""

from datetime import UTC, datetime

import pytest
import time_machine
from django.utils import timezone
from django_celery_beat.models import CrontabSchedule, IntervalSchedule, PeriodicTask

from distillation.judges import record_token_usage
from distillation.models import Run
from memories.models import Memory
from owners.keys import authenticate
from owners.models import ApiKey, Owner
from tests.dashboard_helpers import get_page, get_url, post_form
from tests.factories import create_memory, find_tables_containing


def test_pending_work_and_failures_show_and_distil_now_schedules_a_run(curator_client, superuser_client, ada):
    pending, failed, foreign = (
        create_memory(ada, text) for text in ("I keep bees", "I play oboe", "Ich wohne in Wien")
    )
    Memory.objects.filter(pk=failed.pk).update(problem="The judge timed out.")
    Memory.objects.filter(pk=foreign.pk).update(abstained_by="local")
    record_token_usage(12_345)
    post_form(curator_client, "distil_now", owner="ada")
    page = curator_client.get(get_url("distillation_run_changelist"))
    backlog = page.context["backlog"]
    assert (backlog.pending, backlog.abstained, backlog.oldest) == (2, 1, pending.created_at)
    assert "The judge timed out." in page.text and "Under way" in page.text
    assert Run.objects.get().trigger == "manual"
    assert "12,345" not in page.text and "12,345" in get_page(superuser_client, "distillation_run_changelist")


def test_a_key_is_shown_once_and_can_be_revoked(curator_client, ada):
    page = post_form(curator_client, "owners_apikey_add", owner="ada", scope="tool", label="Laptop")
    token = page.context["token"]
    assert token in page.text and "no-store" in page["Cache-Control"]
    assert authenticate(token).owner == ada
    assert (
        token not in get_page(curator_client, "owners_apikey_changelist")
        and find_tables_containing(token) == []
    )
    post_form(curator_client, "revoke_key", ApiKey.objects.get())
    assert authenticate(token) is None


def test_a_key_for_all_owners_is_never_made_by_leaving_the_owner_out(superuser_client, ada):
    assert "Choose an owner" in post_form(superuser_client, "owners_apikey_add", scope="tool").text
    assert not ApiKey.objects.exists()
    post_form(superuser_client, "owners_apikey_add", scope="tool", all_owners="on")
    assert "All owners" in get_page(superuser_client, "owners_apikey_changelist")


def test_an_empty_installation_says_what_to_do_next(superuser_client):
    assert "Add an owner" in get_page(superuser_client, "index") and "First, an owner" in get_page(
        superuser_client, "truths_truth_add"
    )
    post_form(superuser_client, "owners_owner_add", name=" ada ")
    assert Owner.objects.get().name == "ada"
    assert "Add a truth" in get_page(superuser_client, "index")


@pytest.fixture
def task(db):
    return PeriodicTask.objects.create(name="Test", task="test", crontab=CrontabSchedule.objects.create())


def post_schedule(client, task, **data):
    return post_form(client, "django_celery_beat_periodictask_change", task, **data)


@pytest.mark.parametrize(
    ("when", "cron"),
    [
        ("4:30", "30 4 *"),
        ("0 */6 * * mon", "0 */6 mon"),
        ("0 3 * * 7", "0 3 0"),
        ("0 3 * * 5-7", "0 3 0,5,6"),
    ],
)
def test_the_schedule_accepts_a_time_or_a_cron_line(superuser_client, task, when, cron):
    post_schedule(superuser_client, task, when=when, time_zone="Europe/Lisbon", enabled="on")
    saved = PeriodicTask.objects.get(pk=task.pk).crontab
    assert (f"{saved.minute} {saved.hour} {saved.day_of_week}", str(saved.timezone)) == (
        cron,
        "Europe/Lisbon",
    )


@pytest.mark.parametrize("when", ["25:00", "soon", "0 3 * *", "0 3 31 2 *", "0 3 * * someday", "*/0 * * * *"])
def test_a_schedule_with_no_occurrence_is_rejected(superuser_client, task, when):
    assert "Write a time such as" in post_schedule(superuser_client, task, when=when, time_zone="UTC").text


def test_a_task_on_an_interval_can_be_turned_off(superuser_client):
    interval = IntervalSchedule.objects.create(every=1, period="minutes")
    task = PeriodicTask.objects.create(name="Test", task="test", interval=interval)
    assert superuser_client.get(get_url("django_celery_beat_periodictask_change", task)).status_code == 200
    post_schedule(superuser_client, task)
    assert not PeriodicTask.objects.get(pk=task.pk).enabled


@time_machine.travel(datetime(2027, 1, 7, 12, tzinfo=UTC))
def test_schedule_is_described_with_last_and_next_run_in_its_own_zone(superuser_client, task):
    superuser_client.force_login(superuser_client.user)
    post_schedule(superuser_client, task, when="0 3 * * 7", time_zone="Asia/Tokyo", enabled="on")
    PeriodicTask.objects.filter(pk=task.pk).update(last_run_at=datetime(2027, 1, 2, 18, tzinfo=UTC))
    page = get_page(superuser_client, "django_celery_beat_periodictask_changelist")
    assert "At 03:00, only on Sunday (Asia/Tokyo)" in page
    assert "Sun 3 Jan 2027, 03:00 (Asia/Tokyo)" in page and "Sun 10 Jan 2027, 03:00 (Asia/Tokyo)" in page


def test_run_shows_the_rows_that_still_fail_instead_of_the_attempts(curator_client, ada):
    create_memory(ada, "I keep bees")
    Memory.objects.update(problem="The judge timed out.")
    Run.objects.create(owner=ada, failed=150, error="The judge timed out.", finished_at=timezone.now())
    page = get_page(curator_client, "distillation_run_changelist")
    assert "1 still failing" in page and "150 failed" not in page
    Memory.objects.update(problem="", pending=0)
    page = get_page(curator_client, "distillation_run_changelist")
    assert "Recovered" in page and "failing" not in page
