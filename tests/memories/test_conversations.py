from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from memories.conversations import EXTRACTION_DELAY, MAX_TURN_LENGTH, ChatMessage, Intake, store_messages
from memories.models import Message
from owners.errors import InvalidRequestError
from tests.factories import find_tables_containing

MARCH = datetime(2024, 3, 12, tzinfo=UTC)


def build_user_message(content, **fields):
    return ChatMessage(role="user", content=content, **fields)


def build_assistant_message(content):
    return ChatMessage(role="assistant", content=content)


def get_message_texts():
    return list(Message.objects.order_by("stated_at").values_list("text", flat=True))


def test_only_the_persons_own_words_are_kept(ada):
    result = {"type": "tool_result", "content": [{"type": "text", "text": "I am a result"}]}
    messages = [
        ChatMessage(role="system", content="I am the system"),
        build_user_message([{"type": "image", "source": {}}, {"type": "text", "text": "I keep bees"}]),
        ChatMessage(role="assistant", tool_calls=[{}]),
        ChatMessage(type="function_call_output", output="I am a tool"),
        build_assistant_message(
            [{"type": "text", "text": "Anything else?"}, {"type": "tool_use", "input": {}}]
        ),
        build_user_message([result, {"type": "document", "text": "I am a document"}]),
        build_user_message([{"type": "input_text", "text": "I play the oboe"}]),
    ]

    assert store_messages(ada, "c7", messages) == Intake(stored=2, repeated=0, ignored=5, shortened=0)

    assert list(Message.objects.order_by("stated_at").values_list("message", "text", "prompted_by")) == [
        ("2", "I keep bees", ""),
        ("7", "I play the oboe", "Anything else?"),
    ]


@pytest.mark.parametrize("fields", [{"content": "I keep bees"}, {"role": "user", "text": "I keep bees"}])
def test_a_message_that_would_be_lost_is_refused(fields):
    with pytest.raises(ValueError, match="needs"):
        ChatMessage(**fields)


def test_single_turns_recent_turns_and_the_whole_transcript_add_nothing_twice(ada):
    chat = [
        build_user_message("I keep bees"),
        build_assistant_message("Lovely."),
        build_user_message("I play the oboe"),
        build_assistant_message("Oh!"),
        build_user_message("I am tall"),
    ]
    for sent in (chat[:1], chat[2:3], chat[:3], chat[1:], chat, chat):
        store_messages(ada, "c7", sent)
    assert get_message_texts() == ["I keep bees", "I play the oboe", "I am tall"]


@pytest.mark.parametrize(
    ("first", "second"), [(None, MARCH), (MARCH, None), (MARCH, MARCH + timedelta(hours=1))]
)
def test_duplicate_message_is_detected_with_or_without_its_date(ada, first, second):
    store_messages(ada, "c7", [build_user_message("I keep bees", created_at=first)])
    assert store_messages(ada, "c7", [build_user_message("I keep bees", created_at=second)]).repeated == 1


def test_restatement_is_stored_as_a_new_message(ada, bob):
    home = build_user_message("I live in Tartu", created_at=MARCH)
    store_messages(ada, "c7", [home, build_user_message("I am tall")])
    assert store_messages(ada, "c8", [home]).stored == 1
    assert store_messages(bob, "c7", [home]).stored == 1
    assert (
        store_messages(
            ada, "c7", [build_user_message(home.content, created_at=MARCH + timedelta(days=400))]
        ).stored
        == 1
    )
    assert (
        store_messages(ada, "c7", [build_user_message("I am tall"), build_user_message("I am tall")]).stored
        == 1
    )
    for question in ("Do you smoke?", "Do you drive?"):
        assert (
            store_messages(ada, "c7", [build_assistant_message(question), build_user_message("Yes")]).stored
            == 1
        )


def test_turns_wait_for_a_pause_or_until_there_are_ten(ada):
    store_messages(ada, "other", [build_user_message("Elsewhere")])
    pending = Message.objects.filter(conversation="c7")
    for number in range(9):
        before = timezone.now()
        store_messages(ada, "c7", [build_user_message(f"Message {number}")])
        assert not pending.filter(due_at__lt=before + EXTRACTION_DELAY)

    store_messages(ada, "c7", [build_user_message("The tenth")])

    assert list(Message.objects.filter(due_at__gt=timezone.now()).values_list("text", flat=True)) == [
        "Elsewhere"
    ]


def test_secrets_reach_no_table(ada):
    store_messages(
        ada,
        "c7",
        [
            build_assistant_message("Is it postgres://ada:made-up-1@db?"),
            build_user_message("No, the password is made-up-2!"),
        ],
    )
    assert get_message_texts() == ["No, the password is [secret]"]
    assert not find_tables_containing("made-up")


def test_a_very_long_turn_keeps_both_ends(ada):
    assert (
        store_messages(
            ada, "c7", [build_user_message(f"I keep bees. {'log ' * 50_000}I am tall.\0")]
        ).shortened
        == 1
    )
    [text] = get_message_texts()
    assert text.startswith("I keep bees.") and text.endswith("I am tall.") and len(text) <= MAX_TURN_LENGTH


def test_a_date_in_the_future_is_refused_and_nothing_is_kept(ada):
    with pytest.raises(InvalidRequestError, match="cannot be when it was said"):
        store_messages(
            ada,
            "c7",
            [
                build_user_message("I keep bees"),
                build_user_message("Later", created_at=timezone.now() + timedelta(days=9)),
            ],
        )
    assert not get_message_texts()


def test_future_dated_message_is_deduplicated_the_next_day(ada, time_machine):
    turn = build_user_message("I keep bees", created_at=MARCH + timedelta(hours=1))
    time_machine.move_to(MARCH - timedelta(hours=1))
    store_messages(ada, "c7", [turn])
    assert Message.objects.get().stated_at < MARCH
    time_machine.move_to(MARCH + timedelta(hours=2))
    assert store_messages(ada, "c7", [turn]).repeated == 1
