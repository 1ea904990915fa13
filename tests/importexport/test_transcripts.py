from datetime import UTC, datetime

import pytest

from memories.models import Message
from owners.errors import InvalidRequestError
from tests.import_helpers import get_memory_contents, import_content

WHATSAPP = "[12/03/2024, 14:22:10] Ana: I am pregnant!\n[13/03/2024, 09:00:00] Ben Kask: I keep bees\n"

pytestmark = pytest.mark.django_db


def get_messages():
    return list(Message.objects.order_by("stated_at").values_list("text", flat=True))


@pytest.mark.parametrize(
    ("person", "assistant"),
    [
        ("User: ", "Assistant: "),
        ("Human: ", "AI: "),
        ("**Me:** ", "**Claude:** "),
        ("You said:\n", "ChatGPT said:\n"),
        ("## User\n\n", "## Assistant\n\n"),
        ("You\n", "ChatGPT\n"),
        ("Ada: ", "Assistant: "),
        ("[14:22] user: ", "[14:23] assistant: "),
    ],
)
def test_assistant_transcript_imports_only_user_messages(person, assistant):
    import_content(
        f"Bee chat\n\n{person}I keep bees\nHives: two\n{assistant}I am an AI.\n\nI keep none.\n{person}I swim"
    )
    assert (get_messages(), get_memory_contents()) == (["I keep bees\nHives: two", "I swim"], [])
    assert Message.objects.get(text="I swim").prompted_by == "I am an AI.\n\nI keep none."


@pytest.mark.parametrize(
    "file",
    [
        WHATSAPP + "\u200e[13/03/2024, 09:01:00] Ben Kask: \u200eimage omitted",
        "3/12/24, 2:00\u202fPM - Messages are encrypted.\n3/12/24, 2:22\u202fPM - Ana: I am pregnant!\n"
        "Ben Kask: I am not\n3/13/24, 9:00\u202fAM - Ben Kask: I keep bees",
        "[14:22, 12/03/2024] Ana: I am pregnant!\n[09:00, 13/03/2024] Ben Kask: I keep bees",
        "Ana, [12.03.2024 14:22]\nI am pregnant!\n\nBen Kask, [13.03.2024 09:00]\nI keep bees",
        "date,sender,message\n2024-03-12 14:22,Ana,I am pregnant!\n2024-03-13 09:00,Ben Kask,I keep bees",
    ],
    ids=range(5),
)
def test_group_transcript_requires_me_option(file):
    with pytest.raises(InvalidRequestError, match=r"which speaker is the owner: 'Ana', 'Ben Kask'.*`me`"):
        import_content(file)
    import_content(file, me="Ben Kask")
    assert (get_messages(), get_memory_contents()) == (["I keep bees"], [])
    assert Message.objects.get().stated_at == datetime(2024, 3, 13, 9, tzinfo=UTC)
    assert import_content(file, me="Ben Kask").format_lines()[0] == "Nothing new to import."


@pytest.mark.parametrize(
    "file", [WHATSAPP, "Ana: I am pregnant!\nBen: I keep bees", "Ana:\nI am pregnant!\n\nBen:\nI keep bees"]
)
def test_speaker_is_matched_by_first_name(file):
    assert "the person is 'Ben" in "".join(import_content(file, "ben").notes)
    assert get_messages() == ["I keep bees"]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("[12/03/2024, 14:22:10] Ana: I am pregnant!", "which speaker is the owner: 'Ana'"),
        ("[12/03/2024, 14:22:10] Rose: I am pregnant!", "which speaker is the owner: 'Rose'"),
        ("Mark: I am moving\nRose: I am not\nMark: why?", "which speaker is the owner: 'Mark', 'Rose'"),
        ("Assistant: I am an AI", "which speaker is the owner: 'Assistant'"),
        ("Ada Kask: I swim\nAda Mets: I run", "which speaker is the owner"),
        ("I keep bees\nAssistant: I am an AI", "^Line 1: .* no speaker"),
        ("I keep bees\n" * 300 + "Assistant: I am an AI", "^Line 1: a chat follows"),
    ],
    ids=range(7),
)
def test_transcript_with_ambiguous_speaker_is_rejected(file, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        import_content(file)
