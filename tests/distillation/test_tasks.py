import pytest
import time_machine
from django.db import connection

from curation.erasure import erase_owner
from distillation import tasks
from distillation.models import Run
from distillation.runs import get_changed_owners
from inference.judge import JudgeUnavailable
from memories.models import Memory
from owners.changes import ensure_owner
from owners.models import Owner
from tests.factories import (
    create_accesses,
    create_memory,
    create_truth,
    get_active_truths,
    get_past_time,
    run_distillation,
)

pytestmark = pytest.mark.usefixtures("judge", "schedule")


@pytest.fixture
def schedule(db):
    from django_celery_beat.models import CrontabSchedule, PeriodicTask

    crontab = CrontabSchedule.objects.create(minute="0", hour="3")
    PeriodicTask.objects.filter(task=tasks.NIGHTLY_TASK).delete()
    PeriodicTask.objects.create(name="Night", task=tasks.NIGHTLY_TASK, crontab=crontab)


def test_new_memory_is_weighed_immediately_and_an_import_is_deferred(ada, judge):
    create_truth(ada, "Lives in Tartu")
    judge.set_comparison("Lives in Tartu", "We moved to Ghent", "supersedes", "Lives in Ghent")
    imported = create_memory(ada, "I keep bees")
    Memory.objects.update(due_at=None)
    create_memory(ada, "We moved to Ghent")
    tasks.run_pending_work_inline()
    assert (get_active_truths(ada), list(Memory.objects.pending())) == (["Lives in Ghent"], [imported])


def test_missed_nightly_run_starts_once(ada, judge):
    judge.set_lasting("I keep bees", "Keeps bees")
    for conversation in "abc":
        create_memory(ada, "I keep bees", conversation=conversation)
    tasks.run_pending_work_inline()
    assert get_active_truths(ada) == []
    with time_machine.travel(get_past_time(-3)):
        tasks.run_pending_work_inline()
        tasks.run_pending_work_inline()
    run = ada.runs.get(trigger="nightly")
    assert (get_active_truths(ada), run.promoted, run.due_at) == (["Keeps bees"], 1, None)
    assert Run.objects.filter(owner=None).count() == 1


def test_judge_outage_is_recorded_and_retried(ada, judge):
    def raise_unavailable():
        raise JudgeUnavailable("The judge is overloaded.")

    create_truth(ada, "Lives in Tartu")
    judge.set_comparison("Lives in Tartu", "We moved to Ghent", "supersedes", "Lives in Ghent")
    judge.on_call = raise_unavailable
    create_memory(ada, "We moved to Ghent")
    tasks.run_pending_work_inline()
    tasks.run_pending_work_inline()
    assert len(judge.calls) == 1
    assert Memory.objects.failed().get().problem == ada.runs.get().error == "The judge is overloaded."

    judge.on_call = lambda: None
    with time_machine.travel(get_past_time(-0.01)):
        tasks.run_pending_work_inline()
    assert get_active_truths(ada) == ["Lives in Ghent"]


def test_run_proceeds_in_bounded_chunks(ada, monkeypatch):
    monkeypatch.setattr("distillation.weighing.BATCH_SIZE", 2)
    for number in range(9):
        create_memory(ada, f"Note {number}")
    tasks.request_manual_run(ada)
    tasks.request_manual_run(ada)
    assert tasks.distill_chunk(ada.pk)
    assert Memory.objects.pending().count() == 3
    assert not tasks.distill_chunk(ada.pk)
    assert ada.runs.get().weighed == 9


@pytest.mark.parametrize("owners", [1, 6])
def test_idle_nightly_run_has_a_constant_query_count(judge, owners, django_assert_num_queries):
    for number in range(owners):
        create_memory(ensure_owner(f"owner {number}"), "I keep bees")
    run_distillation()
    judge.calls.clear()
    with django_assert_num_queries(8):
        tasks.run_nightly()
    assert judge.calls == []


def test_new_access_or_changed_settings_mark_the_owner_as_changed(ada, settings):
    memory = create_memory(ada, "I keep bees")
    run_distillation()
    assert not get_changed_owners()
    create_accesses(memory, 1)
    assert list(get_changed_owners()) == [ada]
    run_distillation()
    settings.IRIS_MIN_SCORE = 10
    assert list(get_changed_owners()) == [ada]


def test_bounded_chunks_finish_work_that_needs_many_judge_calls(ada, judge):
    create_truth(ada, "Likes music")
    for style in ("jazz", "folk", "opera", "blues", "soul"):
        create_truth(ada, f"Likes {style} music", days_ago=200)
        judge.set_comparison(f"Likes {style} music", "Likes music", "confirms")
    assert not all(tasks.weigh_chunk(ada.pk) for _ in range(5))


def test_challenger_is_compared_with_all_open_conflicts_in_one_call(ada, judge):
    create_truth(ada, "Lives in Tartu", pinned=True)
    for city in ("Ghent", "Porto", "Riga", "Oslo", "Turin"):
        judge.set_comparison("Lives in Tartu", f"I live in {city}", "contradicts", f"Lives in {city}")
        judge.calls.clear()
        create_memory(ada, f"I live in {city}")
        run_distillation()
    assert len(judge.calls) == 2


def test_owner_erased_during_the_command_is_skipped(ada, bob, judge):
    for owner in (ada, bob):
        create_memory(owner, "I keep bees")
        create_memory(owner, "I keep hens")
    judge.on_call = lambda: [erase_owner(owner) for owner in Owner.objects.filter(name="bob")]
    assert run_distillation()["weighed"] == 2
    connection.check_constraints()
