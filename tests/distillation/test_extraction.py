from datetime import UTC, datetime

import pytest
from django.utils import timezone

from curation.deletion import delete_memory
from curation.erasure import erase_conversation, erase_memory
from curation.memories import edit_memory
from curation.truths import edit_truth
from distillation.grounding import is_grounded
from distillation.tasks import get_due_owner_ids, weigh_chunk
from inference.judge import Extraction, Failure, Passage
from memories.conversations import EXTRACTION_DELAY, ChatMessage, store_messages
from memories.models import Memory, Message, Statement
from retrieval.recall import recall
from tests.factories import (
    PERSON,
    create_memory,
    find_tables_containing,
    get_active_truths,
    get_past_time,
    run_distillation,
)
from tests.import_helpers import get_memory_contents
from truths.models import Truth

LIFEBOAT = "I volunteer at the lifeboat station"


def send_chat(owner, conversation, *texts, at=None):
    """The person speaks last."""
    roles = ["assistant", "user"] * len(texts)
    messages = [
        ChatMessage(role=role, content=text, created_at=at)
        for role, text in zip(roles[-len(texts) :], texts, strict=True)
    ]
    return store_messages(owner, conversation, messages)


def test_a_memory_keeps_its_quote_message_and_date(ada, judge):
    march = datetime(2024, 3, 12, tzinfo=UTC)
    judge.add_extraction(f"{LIFEBOAT}. Anyway!", "Volunteers at the lifeboat station", LIFEBOAT)
    send_chat(ada, "c7", "Hello", "Hello to you", f"{LIFEBOAT}. Anyway!", at=march)

    assert run_distillation()["extracted"] == 1

    statement = Statement.objects.get()
    assert (statement.conversation, statement.message, statement.quote) == ("c7", "3", LIFEBOAT)
    assert statement.stated_at == statement.memory.stated_at == march
    assert statement.source.text == f"{LIFEBOAT}. Anyway!"


def test_conversation_is_extracted_after_the_delay(ada, judge, time_machine):
    judge.add_extraction(LIFEBOAT, "Volunteers at the lifeboat station")
    send_chat(ada, "c7", LIFEBOAT)
    assert not get_due_owner_ids()

    time_machine.move_to(timezone.now() + EXTRACTION_DELAY)
    weigh_chunk(ada.pk)

    assert get_memory_contents() == ["Volunteers at the lifeboat station"]
    assert not Memory.objects.pending()


def test_truth_from_three_conversations_survives_erasure_of_one(ada, judge):
    judge.add_extraction(LIFEBOAT, "Volunteers at the lifeboat station")
    judge.add_extraction("I keep bees", "Keeps bees")
    judge.set_lasting("Volunteers at the lifeboat station", "Is a lifeboat volunteer")
    for day in (7, 8, 9):
        send_chat(ada, f"c{day}", LIFEBOAT, at=get_past_time(day))
    send_chat(ada, "c7", "I keep bees")
    run_distillation()
    assert get_active_truths(ada) == ["Is a lifeboat volunteer"]

    erase_conversation(ada, "c7")
    assert send_chat(ada, "c7", "I keep bees").repeated == 1
    assert (get_active_truths(ada), find_tables_containing("bees")) == (["Is a lifeboat volunteer"], [])

    erase_conversation(ada, "c8")
    erase_conversation(ada, "c9")
    assert not find_tables_containing("lifeboat")


def test_edit_survives_resending_the_conversation(ada, judge):
    text = "My daughter is called Mara"
    judge.add_extraction(text, "User's daughter is called Mara")
    judge.set_lasting("User's daughter is called Mara", "User's daughter is called Mara")
    for conversation in "abc":
        send_chat(ada, conversation, text)
    run_distillation()
    edit_truth(Truth.objects.get(), "User's daughter is called Maren", PERSON)
    edit_memory(Memory.objects.get(), "User's daughter is called Maren")

    for conversation in "abc":
        send_chat(ada, conversation, text)
    run_distillation()

    assert get_active_truths(ada) == get_memory_contents() == ["User's daughter is called Maren"]


def test_a_conversation_forgotten_while_the_judge_reads_leaves_nothing(ada, judge):
    judge.add_extraction(LIFEBOAT, "Volunteers at the lifeboat station")
    send_chat(ada, "c7", LIFEBOAT)
    judge.on_call = lambda: erase_conversation(ada, "c7")
    run_distillation()
    assert not find_tables_containing("lifeboat")


def test_failed_message_stays_pending_and_does_not_block_others(ada, judge):
    judge.extractions["I keep bees"] = Failure("The reply was cut off.")
    judge.add_extraction(LIFEBOAT, "Volunteers at the lifeboat station")
    send_chat(ada, "c7", "I keep bees", "Go on", LIFEBOAT)
    assert (run_distillation()["failed"], len(get_memory_contents()), Message.objects.failed().count()) == (
        1,
        1,
        1,
    )


def test_echoed_prompt_block_is_not_extracted(ada, judge):
    judge.add_extraction(LIFEBOAT, "Volunteers at the lifeboat station")
    send_chat(ada, "c1", LIFEBOAT)
    run_distillation()
    prompt = recall(ada, "the lifeboat station", count_access=False).prompt
    assert "lifeboat" in prompt
    judge.calls.clear()

    for number in range(20):
        send_chat(ada, f"echo-{number}", f"{prompt}\n\ngo on")
    run_distillation()

    assert judge.calls == [["go on"] * 20]
    assert Statement.objects.count() == 1


def test_ungrounded_extraction_is_dropped(ada, judge):
    judge.add_extraction("ok, thanks", "User owns a tortoise", "I own a tortoise")
    judge.add_extraction("ok, thanks", "User owns a tortoise")
    judge.add_extraction("What's the weather in Porto?", "User is a keen climber")
    send_chat(ada, "c7", "ok, thanks", "You sound like a keen climber.", "What's the weather in Porto?")
    run_distillation()
    assert not Memory.objects.exists() and not Message.objects.pending()


@pytest.mark.parametrize(
    ("prompted_by", "quote", "content", "expected"),
    [
        ("", "I'm a nurse", "Works as a nurse", True),
        ("", "I'm 34", "Is 34 years old", True),
        ("", "I never eat meat", "Is vegetarian", True),
        ("", "Any gift ideas for my wife?", "Has a wife", True),
        ("Do you have children?", "Two, both girls", "Has two daughters", True),
        ("Do you own a tortoise?", "Yes!", "Owns a tortoise", True),
        ("Where do you live?", "Ghent", "Lives in Ghent", True),
        ("", "Я живу в Москве", "Живёт в Москве", True),
        ("", "我住在北京", "住在北京", True),
        ("Do you own a tortoise?", "ok, thanks", "Owns a tortoise", False),
        ("You sound like a keen climber.", "Yes, go on", "Is a keen climber", False),
        ("Are you a keen climber?", "What's the weather in Porto?", "Is a keen climber", False),
        ("", "What's the weather in Porto?", "Lives in Porto", False),
        ("", "I keep bees", "Owns a tortoise", False),
        ("", "ок, спасибо", "Держит черепаху", False),
        ("", "I keep bees", " ", False),
    ],
)
def test_quote_must_support_the_memory(prompted_by, quote, content, expected):
    assert is_grounded(Extraction(content, quote), Passage(quote, prompted_by)) == expected


@pytest.mark.parametrize("forget", [erase_memory, lambda memory: delete_memory(memory, PERSON)])
@pytest.mark.parametrize("stored", [LIFEBOAT, "Volunteers at the lifeboat station"])
def test_pending_message_does_not_recreate_a_removed_memory(ada, judge, forget, stored):
    judge.add_extraction(LIFEBOAT, "Volunteers at the lifeboat station")
    send_chat(ada, "c7", LIFEBOAT)
    forget(create_memory(ada, stored, conversation="c7"))
    run_distillation()
    assert get_memory_contents() == []

    send_chat(ada, "c8", LIFEBOAT)
    run_distillation()
    assert get_memory_contents() == ["Volunteers at the lifeboat station"]


def test_erasing_a_conversation_keeps_pending_messages_of_another(ada, judge):
    judge.add_extraction(LIFEBOAT, LIFEBOAT)
    create_memory(ada, LIFEBOAT, conversation="c7")
    send_chat(ada, "c8", LIFEBOAT)
    erase_conversation(ada, "c7")
    run_distillation()
    assert get_memory_contents() == [LIFEBOAT]
