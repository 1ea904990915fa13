import json
from datetime import UTC, datetime

import pytest

from memories.models import Message
from tests.import_helpers import build_zip, get_memory_contents, import_content, to_jsonl

MARCH = datetime(2024, 3, 12, tzinfo=UTC)

pytestmark = pytest.mark.django_db


def build_node(parent, role, *parts, time=None, content_type="text", **metadata):
    content = {"content_type": content_type, "parts": list(parts)}
    message = {"author": {"role": role}, "create_time": time, "content": content, "metadata": metadata}
    return {"parent": parent, "message": message}


CHATGPT = {
    "title": "Hives",
    "conversation_id": "hives",
    "create_time": MARCH.timestamp(),
    "current_node": "last",
    "mapping": {
        "root": {"parent": None, "message": None},
        "hidden": build_node("root", "user", "Hidden context", is_visually_hidden_from_conversation=True),
        "abandoned": build_node("hidden", "user", "I keep wasps", time=MARCH.timestamp() + 1),
        "first": build_node(
            "hidden", "user", {"asset_pointer": "file-1"}, "I keep bees", content_type="multimodal_text"
        ),
        "reply": build_node("first", "assistant", "How many hives?"),
        "tool": build_node("reply", "tool", "I am a tool"),
        "last": build_node("tool", "user", "I have three hives", time=MARCH.timestamp() + 86_400),
    },
}


def build_claude_chat(uuid, parent, sender, text, minute):
    return {
        "uuid": uuid,
        "parent_message_uuid": parent,
        "sender": sender,
        "text": "Not the blocks",
        "content": [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": text}],
        "created_at": f"2024-03-12T00:0{minute}:00Z",
        "attachments": [{"extracted_content": "I am an attachment"}],
    }


CLAUDE = {
    "uuid": "oboe",
    "name": "Reeds",
    "chat_messages": [
        build_claude_chat("a", "root", "human", "I play the oboe", 0),
        build_claude_chat("b", "a", "assistant", "For how long?", 1),
        build_claude_chat("c", "b", "human", "For two years", 2),
        build_claude_chat("d", "b", "human", "For ten years", 3),
    ],
}


def get_messages():
    return list(
        Message.objects.order_by("stated_at", "id").values_list("conversation", "text", "prompted_by")
    )


def test_chatgpt_imports_user_messages_of_active_branch():
    report = import_content(json.dumps([CHATGPT, {"title": "Empty", "conversation_id": "x"}]))

    assert get_messages() == [
        ("hives", "I keep bees", ""),
        ("hives", "I have three hives", "How many hives?"),
    ]
    assert [
        (message.stated_at.day, message.dated, message.due_at) for message in Message.objects.order_by("id")
    ] == [
        (12, True, None),
        (13, True, None),
    ]
    assert sorted((+report.skipped).values()) == [1, 1, 3]


def test_claude_imports_user_messages_of_newest_branch():
    import_content(json.dumps([CLAUDE], indent=2))
    assert get_messages() == [("oboe", "I play the oboe", ""), ("oboe", "For ten years", "For how long?")]


def test_claude_export_without_blocks_or_parent_ids_is_imported():
    messages = [{"sender": "human", "text": text} for text in ("I play the oboe", "And the harp")]
    import_content(
        json.dumps([{"uuid": "old", "created_at": "2024-03-12T00:00:00Z", "chat_messages": messages}])
    )
    assert [message.stated_at for message in Message.objects.all()] == [MARCH, MARCH]


def test_multipart_archive_is_imported_incrementally():
    parts = {"export/conversations-000.json": json.dumps([CHATGPT]), "user.json": "{}", "chat.html": "<p>"}
    assert import_content(build_zip(parts)).added["message"] == 2
    assert (
        import_content(build_zip({**parts, "export/conversations-001.json": json.dumps([CLAUDE])})).added[
            "message"
        ]
        == 2
    )


def test_chat_log_imports_only_user_messages():
    import_content("role,content,conversation_id\nassistant,You keep goats,c1\nuser,I keep bees,c1\n")
    import_content(json.dumps({"id": "c2", "messages": [{"role": "user", "content": "I play the oboe"}]}))
    assert get_messages() == [("c1", "I keep bees", "You keep goats"), ("c2", "I play the oboe", "")]
    assert not get_memory_contents()
    assert not Message.objects.filter(dated=True)


@pytest.mark.parametrize(
    "file",
    [
        "speaker,text\nassistant,Have you children?\nuser,Two girls\n",
        to_jsonl(
            {"role": "assistant", "content": "Have you children?"}, {"role": "user", "content": "Two girls"}
        ),
        to_jsonl(
            {
                "messages": [
                    {"sender": "AI", "text": "Have you children?"},
                    {"sender": "Human", "text": "Two girls"},
                ]
            }
        ),
    ],
    ids=range(3),
)
def test_chat_log_sets_prompted_by(file):
    import_content(file)
    assert ([row[1:] for row in get_messages()], get_memory_contents()) == (
        [("Two girls", "Have you children?")],
        [],
    )


def test_prompted_by_is_scoped_to_owner_and_conversation():
    rows = [
        "ada,c1,assistant,Any pets?",
        "bob,c1,user,A cat",
        "ada,c1,assistant,Any kin?",
        "ada,c2,user,A son",
    ]
    import_content("\n".join(["owner,conversation,role,content", *rows]), None)
    assert get_messages() == [("c1", "A cat", ""), ("c2", "A son", "")]


def test_oversized_csv_message_is_accepted():
    assert import_content(f"role,content\nuser,I keep bees. {'log ' * 50_000}\n").added["message"] == 1
