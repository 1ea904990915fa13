"""Whoever reads accesses sees the latest recall."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from curation.erasure import erase_conversation, erase_memory, erase_owner
from distillation.tasks import enqueue_pending_work
from importexport.exporting import export_lines
from memories.models import Access, Recollection
from retrieval.memories import search_memories
from tests.factories import (
    create_memory,
    find_tables_containing,
    get_accessed_contents,
    get_active_truths,
    refetch,
    run_distillation,
)


@pytest.fixture
def bees(ada):
    memory = create_memory(ada, "I keep bees")
    search_memories(ada, "bees", conversation_id="chat-about-honey")
    return memory


def test_export_flushes_accesses(bees):
    lines = [json.loads(line) for line in b"".join(export_lines()).splitlines()]
    assert [line["access_count"] for line in lines if line["kind"] == "memory"] == [1]


def test_admin_flushes_accesses(bees, client):
    client.force_login(User.objects.create_superuser("root"))
    assert client.get("/admin/memories/memory/").status_code == 200
    assert Access.objects.count() == 1


def test_sweep_dates_an_access_by_its_first_recall(ada, bees, time_machine):
    used = timezone.now()
    time_machine.move_to(used + timedelta(minutes=5))
    search_memories(ada, "bees", conversation_id="chat-about-honey")
    enqueue_pending_work()

    assert Access.objects.get().accessed_at <= used
    assert not Recollection.objects.exists()


def test_recall_alone_marks_the_owner_as_changed(ada, bees, judge, settings):
    settings.IRIS_MIN_TOTAL_MEMORIES = 1
    judge.set_lasting("I keep bees", "Keeps bees")
    assert not run_distillation()["promoted"]
    for number in range(5):
        search_memories(ada, "bees", conversation_id=f"chat {number}")
    run_distillation()
    assert get_active_truths(ada) == ["Keeps bees"]


@pytest.mark.parametrize("erased", ["conversation", "memory", "owner"])
def test_erasure_removes_unflushed_accesses(ada, bees, erased):
    if erased == "memory":
        erase_memory(bees)
        assert not get_accessed_contents()
    elif erased == "owner":
        erase_owner(refetch(ada))
    else:
        erase_conversation(ada, "chat-about-honey")
    assert not find_tables_containing("chat-about-honey")


def test_the_sweep_clears_a_recall_that_ended_after_its_owner_was_erased(ada, bees):
    late = Recollection.objects.get()
    erase_owner(refetch(ada))
    late.save()
    enqueue_pending_work()
    assert not find_tables_containing("chat-about-honey")
