"""The order of a large import's steps, and its division between workers."""

from collections import Counter

import pytest

from distillation import tasks
from distillation.extraction import extract_batch
from distillation.job import Job
from memories.models import Memory, Message
from owners.queue import DISTILL_TASK, EXTRACT_TASK
from tests.dashboard_helpers import create_message
from tests.distillation.test_races import run_concurrently
from tests.factories import get_active_truths, run_distillation

pytestmark = pytest.mark.django_db(transaction=True)

NOTES = [f"Note {index}" for index in range(12)]


@pytest.fixture(autouse=True)
def large_import(ada, judge, monkeypatch):
    """Twelve old conversations, and two recent ones that state the same fact."""
    for module in ("extraction", "weighing", "large_imports"):
        monkeypatch.setattr(f"distillation.{module}.BATCH_SIZE", 2)
    monkeypatch.setattr("distillation.large_imports.MIN_PENDING_MESSAGES", 4)
    monkeypatch.setattr("distillation.large_imports.RECENT_MESSAGE_COUNT", 2)
    judge.set_lasting("I live in Ghent", "Lives in Ghent")
    for index, text in enumerate([*NOTES, "I live in Ghent", "I live in Ghent"]):
        create_message(ada, f"chat {index}", text, days_ago=100 - index)
    for text in [*NOTES, "I live in Ghent"]:
        judge.add_extraction(text, text)


def count_extractions(judge):
    return Counter(item for call in judge.calls for item in call if item in NOTES)


def test_the_newest_conversations_give_a_profile_before_the_others_are_read(ada):
    tasks.request_manual_run(ada)
    assert tasks.distill_chunk(ada.pk)
    assert (get_active_truths(ada), Message.objects.pending().count()) == (["Lives in Ghent"], len(NOTES))


def test_an_older_statement_does_not_change_the_first_profile(ada, judge):
    create_message(ada, "first", "I live in Tartu", days_ago=500)
    judge.add_extraction("I live in Tartu", "I live in Tartu")
    judge.set_comparison("Lives in Ghent", "I live in Tartu", "contradicts", "Lives in Tartu")
    run_distillation()
    assert get_active_truths(ada) == ["Lives in Ghent"]
    assert Memory.objects.get(content="I live in Tartu").status == "superseded"


def test_an_outdated_detail_does_not_refine_the_first_profile(ada, judge):
    old, new = "My son is 11", "My son is 13"
    for index, (text, days_ago) in enumerate([(old, 500), (new, 2), (new, 1)]):
        create_message(ada, f"son {index}", text, days_ago=days_ago)
    for text in (old, new):
        judge.add_extraction(text, text)
    judge.set_lasting(new, "Has a son")
    judge.set_comparison("Has a son", old, "refines", "Has a son aged 11")
    judge.set_comparison(old, new, "contradicts", new)
    run_distillation()
    assert get_active_truths(ada) == ["Has a son", "Lives in Ghent"]
    assert Memory.objects.get(content=old).status == "superseded"


@pytest.mark.parametrize(("flags", "pending_count"), [((), 0), (("--dry-run",), 14)])
def test_every_message_is_extracted_and_weighed_once(flags, pending_count):
    counts = run_distillation(*flags)
    assert (counts["extracted"], counts["weighed"], counts["failed"]) == (14, 13, 0)
    assert Message.objects.pending().count() == pending_count


def test_extraction_skips_the_conversations_of_another_worker(ada, judge):
    def extract_in_another_connection():
        judge.on_call = lambda: None
        assert run_concurrently(lambda: extract_batch(Job(ada))) == [True]

    judge.on_call = extract_in_another_connection
    extract_batch(Job(ada))
    assert judge.calls == [NOTES[:2], NOTES[2:4]]


def test_concurrent_workers_extract_each_message_once(ada, judge):
    tasks.request_manual_run(ada)
    run_concurrently(*[lambda: tasks.extract_chunk(ada.pk)] * 3)
    assert count_extractions(judge) == Counter(NOTES)
    assert (Message.objects.pending().count(), ada.runs.get().extracted) == (0, 14)


def test_other_bulk_workers_get_a_task_once_there_is_a_profile(ada, monkeypatch):
    sent = []
    monkeypatch.setattr(tasks, "count_running_roles", lambda: Counter(bulk=3))
    monkeypatch.setattr(tasks, "send_task", lambda *task: sent.append(task))
    tasks.request_manual_run(ada)
    tasks.distill_chunk(ada.pk)
    assert sent == []
    tasks.distill_chunk(ada.pk)
    assert sent == [(EXTRACT_TASK, ada.pk)] * 2


@pytest.mark.parametrize(("worker_count", "is_requeued"), [(1, True), (2, False)])
def test_a_run_stays_on_one_worker_while_another_can_serve_the_queue(
    ada, monkeypatch, worker_count, is_requeued
):
    sent = []
    monkeypatch.setattr(tasks, "count_running_roles", lambda: Counter(bulk=worker_count))
    monkeypatch.setattr(tasks, "send_task", lambda task, owner_id: sent.append(task))
    tasks.request_manual_run(ada)
    tasks.distill_owner(str(ada.pk))
    assert (DISTILL_TASK in sent, Message.objects.pending().exists()) == (is_requeued, is_requeued)
