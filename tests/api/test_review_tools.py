from datetime import timedelta

import pytest
from django.utils import timezone

from curation.deletion import RESTORE_PERIOD
from curation.erasure import erase_expired
from curation.topics import erase_selection
from memories.models import Memory, Message
from retrieval.topics import find_topic_items
from tests.api_client import get_contents
from tests.factories import (
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    run_distillation,
)
from tests.message_helpers import search_excerpts, send_messages

ABOUT_DAN = ["my husband dan snores", "My husband hates flying", "Dan took the piano", "My ex keeps texting"]
UNRELATED = ["My sister Ana keeps bees", "I dance on Fridays", "My boyfriend Tom cooks", "I work in exports"]


@pytest.fixture
def history(ada, judge):
    for days_ago, text in zip(range(80, 0, -10), ABOUT_DAN + UNRELATED, strict=True):
        create_memory(ada, text, days_ago)
    create_truth(ada, "Has a husband named Dan", days_ago=90)
    create_truth(ada, "Has a sister")
    send_messages(ada, "c1", "Draft a reply to Dan about the piano", "Convert 5 miles to km")
    run_distillation()


def list_ids(reply):
    return [item["id"] for kind in ("truths", "memories", "messages") for item in reply[kind]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("Forget everything about my ex", ABOUT_DAN), ("Dan", ABOUT_DAN[:3]), ("my husband", ABOUT_DAN[:3])],
)
def test_a_topic_follows_a_name_to_its_role_and_back(history, tool_client, query, expected):
    reply = tool_client.call_tool("forget_topic", query=query)

    assert sorted(get_contents(reply["memories"])) == sorted(expected)
    assert get_contents(reply["truths"]) == ["Has a husband named Dan"]
    assert get_contents(reply["messages"]) == ["Draft a reply to Dan about the piano"]
    assert not Memory.objects.exclude(deleted_at=None).exists()


def test_a_topic_that_is_no_person_is_matched_by_keyword_and_meaning(ada):
    expected = ["I have debts of 9,000", "I owe the bank a lot of money on my loans"]
    for text in expected + UNRELATED:
        create_memory(ada, text)
    assert sorted(item.content for item in find_topic_items(ada, "my debt").memories) == expected


def test_listed_ids_are_deleted_restorably_and_erased_later(ada, history, manage_client, time_machine):
    ids = list_ids(manage_client.call_tool("forget_topic", query="my ex"))
    manage_client.call_tool("forget_topic", 404, ids=[*ids, "00000000-0000-4000-8000-000000000000"])
    assert len(get_active_truths(ada)) == 2

    assert sorted(manage_client.call_tool("forget_topic", ids=ids)["deleted_ids"]) == sorted(ids)
    assert "Dan" not in manage_client.get_context("Dan and the piano")["prompt"]
    assert list_ids(manage_client.call_tool("forget_topic", query="Dan")) == []

    assert manage_client.send("POST", f"/messages/{ids[-1]}/restore").status_code == 204
    assert "Dan" in search_excerpts(ada, "piano")[0]

    manage_client.call_tool("forget_topic", ids=ids[-1:])
    time_machine.move_to(timezone.now() + RESTORE_PERIOD + timedelta(days=1))
    erase_expired()
    assert not find_tables_containing("piano") and Message.objects.count() == 1


def test_a_selection_is_erased(ada, history):
    items = find_topic_items(ada, "my ex")
    erase_selection(ada, [item.id for item in (*items.truths, *items.memories, *items.messages)])
    assert not find_tables_containing("piano") and not find_tables_containing("husband")
    assert Memory.objects.count() == len(UNRELATED)


def test_a_pinned_truth_waits_for_the_person(ada, tool_client):
    truth = create_truth(ada, "Has a husband named Dan", pinned=True)
    reply = tool_client.call_tool("forget_topic", ids=[str(truth.pk)])
    assert (reply["deleted_ids"], len(reply["conflicts"])) == ([], 1)
    assert get_active_truths(ada) == [truth.content]


@pytest.mark.parametrize(
    ("pinned", "action", "status", "expected"),
    [
        (False, "accept", "accepted", "Lives in Bath"),
        (True, "accept", "open", "Lives in Leeds"),
        (True, "reject", "rejected", "Lives in Leeds"),
    ],
)
def test_a_conflict_is_settled_from_the_chat_unless_it_changes_a_pinned_truth(
    ada, tool_client, judge, pinned, action, status, expected
):
    create_truth(ada, "Lives in Leeds", pinned=pinned)
    judge.set_comparison("Lives in Leeds", "I live in Bath", "contradicts", "Lives in Bath")
    create_memory(ada, "I live in Bath")
    run_distillation()
    [conflict] = tool_client.call_tool("list_conflicts")["results"]

    reply = tool_client.call_tool("resolve_conflict", id=conflict["id"], action=action)

    assert (reply["status"], get_active_truths(ada)) == (status, [expected])
    assert reply["review_url"] == f"http://127.0.0.1:8000/admin/conflicts/conflict/{conflict['id']}/change/"
