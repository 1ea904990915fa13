import pytest

from retrieval.recall import recall
from retrieval.truths import search_truths
from tests.factories import create_truth, get_accessed_contents

LIFE = [
    "Is allergic to shellfish",
    "Takes a cortado with oat milk",
    "Lives in Tartu",
    "Has a whippet called Biscuit",
    "Works as a surveyor",
    "Takes blood thinners",
    "Writes most of their code in Rust",
    "User's son has ADHD",
    "Supports Aston Villa",
    "Is frightened of flying",
    "Plays the viola",
    "Is saving for a flat",
]


@pytest.fixture
def person(ada):
    for text in LIFE:
        create_truth(ada, text)
    return ada


def get_recalled(owner, message):
    return [truth.content for truth in recall(owner, message).truths]


def test_a_truth_is_recalled_where_it_should_shape_the_answer(person):
    for message, truth in [
        ("find me somewhere for dinner", "Is allergic to shellfish"),
        ("Will I need a raincoat on Saturday?", "Lives in Tartu"),
        ("Is aspirin all right for a sore tooth?", "Takes blood thinners"),
        ("Write me a program that counts words", "Writes most of their code in Rust"),
        ("I have to get to Lisbon next month", "Is frightened of flying"),
        ("he swallowed half a bar of dark chocolate", "Has a whippet called Biscuit"),
        ("How old is Biscuit?", "Has a whippet called Biscuit"),
    ]:
        assert truth in get_recalled(person, message)[:4]


def test_an_off_topic_message_recalls_little(person):
    assert "Takes a cortado with oat milk" not in get_recalled(person, "Help me with a database migration")
    assert len(get_recalled(person, "How far is Neptune from the sun?")) <= 1


def test_the_name_and_the_manner_of_answering_are_always_relevant(person):
    create_truth(person, "Goes by Addie")
    create_truth(person, "Prefers terse answers")
    assert get_recalled(person, "How far is Neptune from the sun?")[:2] == [
        "Goes by Addie",
        "Prefers terse answers",
    ]
    assert search_truths(person, "football", 1)[0].content == "Supports Aston Villa"


def test_pinned_truths_are_all_returned_outside_the_limit(person, settings):
    settings.IRIS_MAX_DYNAMIC_TRUTHS = 1
    pinned = [
        create_truth(person, f"Locker {number} is theirs", days_ago=50 - number, pinned=True)
        for number in range(9)
    ]

    assert get_recalled(person, "find me somewhere for dinner") == [
        *(truth.content for truth in pinned),
        LIFE[0],
    ]
    assert get_accessed_contents() == [LIFE[0]]


def test_minimum_relevance_is_configurable(person, settings):
    settings.IRIS_MIN_RELEVANCE = 0
    assert len(get_recalled(person, "How far is Neptune from the sun?")) == 7


def test_a_search_is_complete_and_counts_real_matches_once(person, bob):
    create_truth(bob, "Has a greyhound")
    for _ in range(2):
        results = search_truths(person, "my dog", 20, conversation_id="chat")

    assert results[0].content == "Has a whippet called Biscuit" and len(results) == len(LIFE)
    counted = get_accessed_contents()
    assert counted == sorted(result.content for result in results if result.score >= 0.15)
    assert 0 < len(counted) < 5
