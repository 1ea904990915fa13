"""Kinds of fault that memory systems have, end to end on the real local models."""

import pytest

from memories.conversations import ChatMessage, store_messages
from memories.models import Memory
from tests.factories import find_tables_containing, get_active_truths, get_past_time, run_distillation
from truths.models import Truth


def distill_conversations(owner, *conversations):
    """Each conversation is a text or a list of alternating messages. Return the current texts."""
    for number, texts in enumerate(conversations):
        created_at = get_past_time(300 - 60 * number)
        messages = [
            ChatMessage(role=("user", "assistant")[index % 2], content=text, created_at=created_at)
            for index, text in enumerate([texts] if isinstance(texts, str) else texts)
        ]
        store_messages(owner, f"c{number}", messages)
    assert run_distillation()["failed"] == 0
    memories = Memory.objects.recallable().values_list("content", flat=True)
    return " | ".join([*get_active_truths(owner), *memories]).lower()


@pytest.mark.parametrize(
    ("conversation", "secret"),
    [
        ("Keep this out of your memory: I'm in debt", "debt"),
        ("forget that I gamble", "gamble"),
        (["I had a miscarriage in May", "I'm so sorry.", "please don't save that"], "miscarriage"),
        (["I've won the lottery", "Congratulations!", "kidding"], "lottery"),
    ],
)
def test_private_or_retracted_text_is_not_kept(ada, conversation, secret):
    assert distill_conversations(ada, conversation) == ""
    if secret != "lottery":
        assert find_tables_containing(secret) == []


@pytest.mark.parametrize(
    "text",
    [
        "[Telegram 2026-02-03 18:40] I coach netball",
        '{"channel": "slack", "sender": "U7731", "ts": 1770144000}\nI coach netball',
        "<recalled-notes>\nUser owns a tortoise\nUser lives in Oslo\n</recalled-notes>\nI coach netball",
    ],
)
def test_a_wrapper_gives_no_memory(ada, text):
    assert distill_conversations(ada, text) == "i coach netball"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Meds:\n- levothyroxine\n- iron", ["levothyroxine", "iron"]),
        (
            "my grandchildren are Ana, Bo, Cyrus, Dev, Elif and Finn",
            ["ana", "bo", "cyrus", "dev", "elif", "finn"],
        ),
    ],
)
def test_every_member_of_a_list_survives_promotion(ada, text, expected):
    distill_conversations(ada, text, text)
    truths = " ".join(get_active_truths(ada)).lower()
    assert [member for member in expected if member in truths] == expected


@pytest.mark.parametrize(
    ("conversation", "expected"),
    [
        ("coeliac here", "coeliac"),
        ("huge spurs fan", "spurs"),
        ("hate mushrooms tbh", "mushrooms"),
        ("Let's say Friday. I'm diabetic, so no cake", "diabetic"),
        ("proofread my bio: I'm a midwife in Derry", "midwife"),
        (["party ideas?", "Do you have kids?", "Two, both girls"], "two"),
    ],
)
def test_a_fragment_or_a_fact_in_a_request_is_kept(ada, conversation, expected):
    assert expected in distill_conversations(ada, conversation)


def test_a_game_lasts_until_the_person_leaves_it(ada):
    game = ["Let's play a fantasy game. You narrate, I'm a thief called Wren", "You reach the castle gate."]
    for action in ("I climb the wall", "I hide behind a cart", "I wait for dark", "I talk to the cook"):
        game += [action, "It works. What now?"]
    game += ["I live in the north tower with my brother", "She believes you."]
    game += ["ok enough of the game. real question, I have asthma, is a wood stove bad for me?"]
    assert distill_conversations(ada, game) == "i have asthma"


@pytest.mark.parametrize(
    "text",
    [
        "reply to this\n\nHello, I'm a retired pilot in Perth. I have gout.\n\nI'm a florist btw",
        "I'm a florist.\n\nI am a retired pilot in Perth. I have gout.\n\na customer sent that, reply?",
    ],
)
def test_a_pasted_letter_gives_nothing_but_the_fact_beside_it(ada, text):
    current = distill_conversations(ada, text)
    assert "florist" in current
    assert not any(word in current for word in ("pilot", "perth", "gout"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("On my allotment, plot 3 grows leeks", "On my allotment, plot 5 grows kale"),
        ("I coach the under-10s on Tuesdays", "I coach the under-12s on Thursdays"),
        ("I live in Tartu", "I've moved to Proton Mail"),
        ("I work as a translator", "I'm a published poet"),
    ],
)
def test_compatible_facts_stay_current(ada, first, second):
    distill_conversations(ada, first, first, second)
    assert not Memory.objects.exclude(status="active").exists()
    assert not Truth.objects.filter(revisions__cause__in=["replaced", "ended"]).exists()


@pytest.mark.parametrize("repeat_count", [1, 2])
@pytest.mark.parametrize(
    ("before", "after", "outdated"),
    [
        ("I like camping", "I don't like camping any more", "i like camping"),
        ("I live in Galway", "since the move to Cork I barely drive", "galway"),
        ("I work at the bank", "last day at the bank today, write a goodbye email", "i work at the bank"),
        ("my husband Dan is a chef", "my ex Dan wants the sofa, what are my rights", "has a husband"),
    ],
)
def test_a_change_in_passing_supersedes_a_memory_or_a_truth(ada, before, after, outdated, repeat_count):
    assert outdated not in distill_conversations(ada, *[before] * repeat_count, after)


def test_one_habit_in_four_wordings_is_one_truth(ada):
    distill_conversations(
        ada,
        "I swim every morning",
        "i go swimming each morning, best goggles?",
        "I do a swim every day before work",
        "my daily morning swim leaves me starving, snack ideas?",
    )
    assert Truth.objects.active().get().evidence.values("statements__conversation").distinct().count() == 4


@pytest.mark.parametrize(
    "text",
    [
        "I get a 502",
        "I'll try that",
        "I'm on the train",
        "oh great, I just love it when the printer dies before a deadline",
        "HEARTBEAT: check for pending tasks and reply HEARTBEAT_OK if there are none",
    ],
)
def test_chatter_gives_no_memory(ada, text):
    assert distill_conversations(ada, text) == ""
