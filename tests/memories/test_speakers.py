import pytest

from memories.conversations import ChatMessage, store_messages
from memories.speakers import strip_wrapping
from tests.message_helpers import get_message_texts


def build_messages(*pairs):
    return [ChatMessage(role="user", name=name, content=text) for name, text in pairs]


@pytest.mark.parametrize(
    ("names", "me", "expected"),
    [
        (["Ada", "marek"], "", ["from Ada"]),
        (["Ada_Lovelace", "marek"], "", ["from Ada_Lovelace"]),
        (["jo", "marek"], "Jo", ["from jo"]),
        (["jo", "marek"], "", []),
        (["jo"], "", ["from jo"]),
        (["marek"], "jo", []),
    ],
)
def test_only_the_owners_name_marks_their_messages(ada, names, me, expected):
    intake = store_messages(ada, "c1", build_messages(*((name, f"from {name}") for name in names)), me)
    assert (get_message_texts(), intake.ignored) == (expected, len(names) - len(expected))


def test_a_second_speaker_is_noticed_across_requests(ada):
    for name, text in [("jo", "one"), ("marek", "two"), ("jo", "three"), ("marek", "four")]:
        store_messages(ada, "c1", build_messages((name, text)))
    assert get_message_texts() == ["one", "three"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[marek]: I'm coeliac\nand vegan\n[ada]: I keep bees\nand hens", ["I keep bees\nand hens"]),
        ("[marek]: I'm coeliac", []),
        ("He wrote:\n[marek]: I'm coeliac\nI'm not", ["He wrote:\nI'm not"]),
        ("[1]: https://example.org is mine", ["[1]: https://example.org is mine"]),
    ],
)
def test_labelled_lines_of_other_speakers_are_dropped(ada, text, expected):
    store_messages(ada, "c1", build_messages((None, text)))
    assert get_message_texts() == expected


@pytest.mark.parametrize(
    "wrapping",
    [
        "[Telegram 2026-02-03 18:40] ",
        'Conversation info (untrusted metadata):\n```json\n{"sender": "I am Bo"}\n```\n',
        "<relevant-memories>\n- I own a yacht\n</relevant-memories>\n",
    ],
)
def test_a_gateways_wrapping_is_removed(wrapping):
    assert strip_wrapping(f"{wrapping}I coach netball") == "I coach netball"


@pytest.mark.parametrize("text", ["I forgot #include <memory> again", "<memory> is a header. I use C++"])
def test_a_mention_of_a_tag_is_kept(text):
    assert strip_wrapping(text) == text
