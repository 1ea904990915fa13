from datetime import UTC, datetime

import pytest
from django.db import transaction

from memories.storage import MemoryInput, build_memories, save_memories, store_memory
from owners.changes import lock_owner
from owners.errors import InvalidRequestError
from retrieval.memories import search_memories
from retrieval.query import MAX_QUERY_LENGTH
from tests.factories import create_memory, create_truth, get_accessed_contents, run_distillation

CHATTER = [
    "I spent the morning on invoices",
    "My sister is visiting in spring",
    "The dishwasher is making a noise",
    "I finished a novel about Antarctica",
    "We repainted the hallway",
    "I swim on Thursdays",
]


def store_all(owner, texts):
    sayings = [MemoryInput(text) for text in texts]
    rows = build_memories(owner, sayings)
    with lock_owner(owner.pk):
        save_memories(owner, sayings, rows)


def search_contents(owner, query, limit=10, **options):
    return [memory.content for memory in search_memories(owner, query, limit, **options)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("what instrument do I play?", "I practise the oboe every evening"),
        ("Vrbanović", "Lunch with Vrbanovic went well"),
        ("QX4471", "My booking reference is QX-4471"),
        ("上海", "我去年搬到了上海"),
    ],
)
def test_memories_are_found_by_meaning_and_by_keyword(ada, query, expected):
    distractors = ["My booking reference is QX-4417", "Lunch with Petrovic went well", "我去年搬到了北京"]
    store_all(ada, [*CHATTER, expected, *distractors])
    results = search_memories(ada, query)

    assert results[0].content == expected
    assert [result.score for result in results] == sorted((result.score for result in results), reverse=True)


def test_a_memory_that_matters_to_the_situation_is_a_real_match(ada):
    store_all(ada, [*CHATTER, "I'm allergic to shellfish"])
    scores = {result.content: result.score for result in search_memories(ada, "Find me a restaurant", 2)}
    assert scores["I'm allergic to shellfish"] >= 0.15


def test_equal_matches_rank_newest_first(ada):
    create_memory(ada, "I have finished 30 lessons", days_ago=1)
    create_memory(ada, "I have finished 20 lessons", days_ago=90)
    create_memory(ada, "I have finished 10 lessons", days_ago=200)
    assert search_contents(ada, "How many lessons have I finished?", 1) == ["I have finished 30 lessons"]


def test_month_in_the_query_matches_stated_at(ada):
    for month, trip in enumerate(["Porto", "Ghent", "Tartu"], 1):
        store_memory(ada, MemoryInput(f"I went to {trip}", stated_at=datetime(2025, month, 9, tzinfo=UTC)))
    assert search_contents(ada, "Where did I travel in February 2025?", 1) == ["I went to Ghent"]


def test_importance_orders_memories_that_match_alike(ada):
    create_memory(ada, "I own a green kayak", importance=0)
    create_memory(ada, "I own a yellow kayak", importance=1)
    create_memory(ada, "I own a red kayak", importance=0)
    assert search_contents(ada, "my kayak", 1) == ["I own a yellow kayak"]


def test_the_list_is_complete_and_the_owners_own(ada, bob):
    store_all(ada, [f"Gardening note {number}: weeded a bed" for number in range(300)])
    store_all(bob, [f"Bob pruned rose number {number}" for number in range(45)])

    assert [text[:3] for text in search_contents(bob, "gardening")] == ["Bob"] * 10
    assert len(set(search_contents(bob, "gardening", 100))) == 45


def test_superseded_memory_is_found_only_on_request_and_gets_no_access(ada, judge):
    create_truth(ada, "Lives in Tartu", evidence="I live in Tartu")
    judge.set_comparison("Lives in Tartu", "We moved to Ghent", "supersedes", "Lives in Ghent")
    create_memory(ada, "We moved to Ghent")
    assert "I live in Tartu" in search_contents(ada, "Tartu", count_access=False)
    run_distillation()

    assert search_contents(ada, "Tartu") == ["We moved to Ghent"]
    past = search_memories(ada, "Tartu", include_past=True)[0]
    assert (past.content, past.status) == ("I live in Tartu", "superseded")
    assert not get_accessed_contents()


def test_only_a_real_match_is_an_access_and_once_a_conversation(ada):
    create_memory(ada, "I keep bees")
    create_memory(ada, "The invoice template is in the shared folder")
    for conversation in ["one", "one", "two", None, None]:
        assert len(search_memories(ada, "honey and beehives", conversation_id=conversation)) == 2
    search_memories(ada, "honey and beehives", conversation_id="preview", count_access=False)

    assert get_accessed_contents() == ["I keep bees"] * 3


def test_bad_input_is_refused_and_odd_input_is_not(ada):
    create_memory(ada, "I keep bees")
    with pytest.raises(InvalidRequestError, match="limit is 100,000"):
        search_memories(ada, "x" * (MAX_QUERY_LENGTH + 1))
    with pytest.raises(InvalidRequestError, match="conversation"), transaction.atomic():
        search_memories(ada, "bees", conversation_id="\0")
    for query in ["", "\0\ud800", "%s %(owner)s ';", "🐝" * MAX_QUERY_LENGTH]:
        assert search_contents(ada, query) == ["I keep bees"]
