"""Erased text is in no table, and does not return."""

import pytest
import time_machine

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_memory
from curation.erasure import erase_conversation, erase_expired, erase_memory, erase_truth
from curation.truths import add_truth, edit_truth, update_truth_metadata
from memories.conversations import ChatMessage, store_messages
from memories.models import Memory, Message, Snapshot
from owners.changes import ASSISTANT, lock_owner
from retrieval.recall import recall
from tests.factories import (
    PERSON,
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    get_past_time,
    refetch,
    run_distillation,
)
from tests.import_helpers import export_content
from truths.changes import ChangeCause
from truths.changes import create_truth as create_truth_row
from truths.models import Truth


def send_messages(owner, conversation, *texts):
    """`texts` alternate between the user and the assistant."""
    roles = ("user", "assistant")
    messages = [ChatMessage(role=roles[index % 2], content=text) for index, text in enumerate(texts)]
    store_messages(owner, conversation, messages)


def promote_memories(content, *memories):
    with lock_owner(memories[0].owner_id):
        return create_truth_row(
            memories[0].owner_id, content, ChangeCause(evidence=memories), source="promoted"
        )


def get_contents():
    return sorted(Memory.objects.values_list("content", flat=True))


def test_erasing_a_disputed_truth_with_its_memories_erases_the_challenger(ada, judge):
    truth = create_truth(ada, "Takes sertraline", evidence="I take sertraline", pinned=True)
    create_memory(ada, "My sertraline dose is 50mg", 50)
    for existing in ("Takes sertraline", "My sertraline dose is 50mg"):
        judge.set_comparison(existing, "I stopped taking sertraline", "supersedes", "")
    create_memory(ada, "I stopped taking sertraline")
    run_distillation()
    erase_truth(truth, with_memories=True)
    run_distillation()
    assert recall(ada, "sertraline", count_access=False).prompt == ""
    assert find_tables_containing("sertraline") == []


@pytest.mark.parametrize("quote", ["I have epilepsy", "I have epilepsy, and I work as a baker"])
def test_erased_words_leave_other_quotes_messages_replies_and_the_export(ada, judge, quote):
    text = "I have epilepsy, and I work as a baker"
    judge.add_extraction(text, "User has epilepsy", quote)
    judge.add_extraction(text, "User works as a baker")
    send_messages(ada, "c1", text, "Does the epilepsy affect early shifts?", "Not really")
    send_messages(ada, "c2", "Plan my week", "With your epilepsy, sleep comes first.", "Good idea")
    run_distillation()
    truth = promote_memories("Has epilepsy", Memory.objects.get(content="User has epilepsy"))
    recall(ada, "epilepsy", count_access=False)

    erase_truth(truth, with_memories=True)

    assert find_tables_containing("epilep") == [] and not Snapshot.objects.exists()
    assert b"epilep" not in export_content(ada)
    assert get_contents() == ["User works as a baker"]
    assert Message.objects.filter(conversation="c2").count() == 2


@pytest.mark.parametrize("context", ["mum had a fall", "How is your mum after the fall?"])
def test_erased_words_leave_the_content_of_a_dependent_memory_and_its_truth(ada, context):
    erased = create_memory(ada, "mum had a fall", 3, "c1", quote="mum had a fall")
    dependent = create_memory(ada, f"{context} — shes 87", 3, "c1", quote="shes 87")
    promote_memories(dependent.content, dependent)
    erase_memory(erased)
    assert find_tables_containing(" fall") == []
    assert get_contents() == get_active_truths(ada) == ["shes 87"]
    assert list(refetch(dependent).embedding) != list(dependent.embedding)


def test_erasing_a_dependent_memory_keeps_the_clause_that_it_depends_on(ada):
    create_memory(ada, "mum had a fall", 3, "c1", quote="mum had a fall")
    create_memory(ada, "mum had a fall — shes in hospital", 3, "c1", quote="shes in hospital")
    erase_memory(create_memory(ada, "mum had a fall — shes 87", 3, "c1", quote="shes 87"))
    assert get_contents() == ["mum had a fall", "mum had a fall — shes in hospital"]


def test_a_truth_in_the_erased_words_takes_the_words_of_its_other_evidence(ada):
    erased = create_memory(ada, "im a self employed plasterer", 5, "c1")
    promote_memories(erased.content, erased, create_memory(ada, "plastering is my trade", 3, "c2"))
    erase_memory(erased)
    assert (get_active_truths(ada), find_tables_containing("self employed")) == (
        ["plastering is my trade"],
        [],
    )


def test_expiry_keeps_what_was_stated_after_the_deletion(ada, judge):
    delete_memory(create_memory(ada, "I keep some bees", 3, "c1"), ASSISTANT)
    judge.add_extraction("I keep some bees", "I keep some bees")
    send_messages(ada, "c1", "I keep some bees")
    run_distillation()
    with time_machine.travel(get_past_time(-31)):
        erase_expired()
    assert [memory.status for memory in Memory.objects.all()] == ["active"]


@pytest.mark.parametrize(
    ("action", "content", "expected"),
    [
        (Action.ACCEPT, None, ["Lives in Leeds"]),
        (Action.KEEP_BOTH, None, ["Lives in Leeds"]),
        (Action.MERGE, "Lives near Bristol", ["Lives near Bristol"]),
        (Action.KEEP_BOTH, "Has a flat in Bristol", ["Has a flat in Bristol", "Lives in Leeds"]),
    ],
)
def test_forgetting_removes_a_resolved_change_unless_the_person_wrote_it(
    ada, judge, action, content, expected
):
    add_truth(ada, "Lives in Leeds", PERSON)
    judge.set_comparison("Lives in Leeds", "I moved to Bristol", "supersedes", "Lives in Bristol")
    create_memory(ada, "I moved to Bristol", conversation="c1")
    run_distillation()
    apply_resolution(Conflict.objects.get(), action, PERSON, content)
    erase_conversation(ada, "c1")
    assert get_active_truths(ada) == expected
    assert find_tables_containing("Lives in Bristol") == find_tables_containing("moved to") == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda truth: update_truth_metadata(truth, pinned=True), []),
        (lambda truth: add_truth(truth.owner, truth.content, ASSISTANT, pinned=True), []),
        (lambda truth: add_truth(truth.owner, truth.content, PERSON, pinned=True), ["Keeps bees"]),
        (lambda truth: edit_truth(truth, "Keeps two hives", PERSON), ["Keeps two hives"]),
    ],
    ids=["pinned", "stored by a tool", "stored by the person", "edited"],
)
def test_forgetting_removes_a_protected_truth_unless_the_person_wrote_it(ada, change, expected):
    change(create_truth(ada, "Keeps bees", evidence="I keep bees"))
    erase_conversation(ada, "origin")
    assert list(Truth.objects.values_list("content", flat=True)) == expected


@pytest.mark.parametrize(
    "store_and_erase",
    [
        lambda owner: erase_memory(create_memory(owner, "Takes sertraline for depression")),
        lambda owner: erase_truth(add_truth(owner, "Takes sertraline for depression", ASSISTANT)),
    ],
    ids=["memory", "truth"],
)
@pytest.mark.parametrize("clause", ["im on 50mg of sertraline", "i take antidepressants"])
def test_erasing_removes_the_fact_in_other_words_from_an_unread_message(ada, judge, store_and_erase, clause):
    send_messages(ada, "c1", f"{clause}, and i keep bees")
    judge.add_extraction(f"{clause}, and i keep bees", clause, clause)
    store_and_erase(ada)
    run_distillation()
    assert find_tables_containing(clause) == []
    assert Message.objects.get().text == "and i keep bees"


def test_an_unread_message_does_not_bring_back_a_deleted_fact_in_other_words(ada, judge):
    for text in ("im on 50mg of sertraline", "i keep bees"):
        judge.add_extraction(text, text)
        send_messages(ada, "c1", text)
    delete_memory(create_memory(ada, "Takes sertraline for depression"), ASSISTANT)
    run_distillation()
    assert [memory.content for memory in Memory.objects.active()] == ["i keep bees"]
    assert "sertraline" not in recall(ada, "sertraline", count_access=False).prompt


@pytest.mark.parametrize("max_substrings", [0, 100], ids=["all rows", "filtered rows"])
@pytest.mark.parametrize(
    ("content", "reply"),
    [
        ("Vacationing in Reykjavík", "How is Reykjavík for a vacation?"),
        ("Was at it", "So he WAS  AT IT again"),
        ("Signs in as j_doe", "You sign in as J_DOE, right?"),
    ],
)
def test_erasing_clears_only_the_owners_replies_that_mention_it(
    ada, bob, monkeypatch, max_substrings, content, reply
):
    monkeypatch.setattr("curation.erased_text.MAX_FILTER_SUBSTRINGS", max_substrings)
    for owner in (ada, bob):
        send_messages(owner, "c1", "Hello there", reply, "Fix my bike", "Which part?", "The chain")
    Message.objects.update(read_at=get_past_time(0))
    erase_memory(create_memory(ada, content, conversation="c2"))
    replies = Message.objects.exclude(prompted_by="").values_list("owner__name", "prompted_by")
    assert sorted((name, "part" in text) for name, text in replies) == [
        ("ada", True),
        ("bob", False),
        ("bob", True),
    ]


def test_erasing_a_memory_with_no_conversation_redacts_the_read_messages_of_its_day(ada):
    for days_ago in (3, 4):
        message = ChatMessage(
            role="user", content="i take antidepressants, and i keep bees", created_at=get_past_time(days_ago)
        )
        store_messages(ada, f"c{days_ago}", [message])
    Message.objects.update(read_at=get_past_time(0))
    erase_memory(create_memory(ada, "Takes sertraline for depression", 3))
    texts = Message.objects.order_by("conversation").values_list("text", flat=True)
    assert list(texts) == ["and i keep bees", "i take antidepressants, and i keep bees"]
