import json
from datetime import UTC, datetime

import pytest

from curation.erasure import erase_memory
from importexport.importing import import_files
from importexport.options import OptionError
from memories.models import Memory, Message
from owners.errors import InvalidRequestError
from tests.import_helpers import (
    build_zip,
    get_memory_contents,
    import_content,
    open_named,
    read_texts,
    to_jsonl,
)

MARCH = datetime(2024, 3, 12, tzinfo=UTC)
SESSION_ID = "0a1b2c3d-0000-4000-8000-000000000001"
MANIFEST = json.dumps({"data_files": [{"filename": "conversations-000.zip"}]})
CLAUDE_MEMORY = {
    "account_uuid": "a1",
    "conversations_memory": (
        "**Work context**\nAda is a nurse at St. Mary's. Ada's sister lives in Porto. She is diabetic.\n\n"
        "**Brief history**\n\n*Recent months*\n\nThe user took up the **oboe**.\n\n"
        "**Allergies**\n- Penicillin"
    ),
    "project_memories": {"p1": "**Purpose & context**\n\nThe user is building a shed."},
    "memory_files": [
        {"path": "/profile.md", "content": "---\nname: profile\n---\n- [stated] Lives in Tartu"},
        {
            "path": "/people/sean.md",
            "content": "- [stated] Lives in Perth",
            "updated_at": "2024-03-12T00:00:00Z",
        },
    ],
}
CLAUDE_MEMORIES = [
    "Ada is a nurse at St. Mary's.",
    "Ada's sister lives in Porto. She is diabetic.",
    "Allergies: Penicillin",
    "Lives in Tartu",
    "Sean lives in Perth",
    "The user is building a shed.",
    "The user took up the oboe.",
]

pytestmark = pytest.mark.django_db


def build_claude_conversation(text, account="a1"):
    return {"uuid": text, "account": {"uuid": account}, "chat_messages": [{"sender": "human", "text": text}]}


def build_chatgpt_message(text, role="user", **fields):
    return {"id": f"id-{text}", "author": {"role": role}, "content": {"parts": [text]}, **fields}


def build_chatgpt_conversation(name, *messages, day=0, **fields):
    mapping = {
        str(index): {"parent": str(index - 1), "message": message} for index, message in enumerate(messages)
    }
    return {"id": name, "create_time": MARCH.timestamp() + day * 86_400, "mapping": mapping, **fields}


def build_custom_instructions(profile, instructions):
    content = {
        "content_type": "user_editable_context",
        "user_profile": f"The user provided the following information.\nUser profile:\n```{profile}```",
        "user_instructions": f"The user provided the additional info:\n```{instructions}```",
    }
    return {"author": {"role": "user"}, "content": content}


def build_event(content, role="user", **fields):
    message = {"role": role, "content": content}
    common = {"parentUuid": None, "sessionId": SESSION_ID, "timestamp": "2024-03-12T00:00:00Z"}
    return {"type": role, "uuid": f"id-{len(str(content))}", "message": message, **common, **fields}


def test_current_claude_export_is_imported_from_its_category_archives():
    files = {
        "manifest-1.json": MANIFEST,
        "conversations-000.zip": build_zip(
            {"conversations.json": json.dumps([build_claude_conversation("I swim")])}
        ),
        "memories-000.zip": build_zip({"memories/a1.json": json.dumps(CLAUDE_MEMORY)}),
        "projects-000.zip": build_zip({"projects/p1.json": '{"content": "A project document"}'}),
    }
    report = import_files([open_named(name, content) for name, content in files.items()], "ada")
    assert (get_memory_contents(), Message.objects.get().text) == (CLAUDE_MEMORIES, "I swim")
    assert Memory.objects.get(dated=True).stated_at == MARCH
    assert report.skipped_files == {"no conversations or memories": ["manifest-1.json", "projects-000.zip"]}


def test_older_claude_export_includes_its_memory_file():
    members = {
        "conversations.json": "[]",
        "memories.json": json.dumps([CLAUDE_MEMORY]),
        "projects.json": "[]",
    }
    assert sorted(read_texts(build_zip(members))) == CLAUDE_MEMORIES


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        (
            "Ada is a nurse in Tartu. She keeps bees. Her honey is dark.",
            ["Ada is a nurse in Tartu.", "The user keeps bees.", "The user's honey is dark."],
        ),
        ("The user swims. He runs.", ["The user swims.", "The user runs."]),
        ("Ada swims.\r\rAda runs.", ["Ada swims.", "Ada runs."]),
        ("She swims. She runs.", ["She swims.", "She runs."]),
        ("Ada has a sister. She is deaf. She paints.", ["Ada has a sister. She is deaf. She paints."]),
        ("Ada works with Ines. She is deaf.", ["Ada works with Ines. She is deaf."]),
        ("Ada's tutor is kind. She is deaf.", ["Ada's tutor is kind. She is deaf."]),
        ("Ada has two hives. They are old. Ada swims.", ["Ada has two hives. They are old.", "Ada swims."]),
    ],
)
def test_pronoun_sentence_is_split_off_only_if_it_refers_to_the_owner(prose, expected):
    assert read_texts(json.dumps({"conversations_memory": prose})) == expected


def test_claude_manifest_alone_is_rejected_with_instructions():
    with pytest.raises(InvalidRequestError, match=r"manifest\. Import the ZIP files"):
        read_texts(MANIFEST)


def test_erased_memory_is_not_restored_by_a_later_claude_export():
    def build_export(updated_at):
        file = {"path": "/profile.md", "content": "- Smokes", "updated_at": updated_at}
        return json.dumps({"memory_files": [file]})

    import_content(build_export("2024-03-12"))
    erase_memory(Memory.objects.get())
    import_content(build_export("2024-05-01"))
    assert get_memory_contents() == []


def test_claude_export_with_several_accounts_requires_the_account_option():
    conversations = [build_claude_conversation("I swim"), build_claude_conversation("I run", "b2")]
    users = [{"uuid": "b2", "full_name": "Bob Mets", "email_address": "bob@example.com"}]
    export = build_zip({"conversations.json": json.dumps(conversations), "users.json": json.dumps(users)})
    for account in ("", "nobody"):
        with pytest.raises(OptionError, match=r"`account`.*: a1, b2 Bob Mets bob@example\.com"):
            read_texts(export, account=account)
    assert read_texts(export, account="a1") == ["I swim"]
    assert read_texts(export, account="Bob@example.com") == ["I run"]


def test_privacy_portal_export_is_read_from_its_nested_archive():
    conversations = json.dumps([build_chatgpt_conversation("c1", build_chatgpt_message("I swim"))])
    inner = build_zip({"conversations-000.json": conversations, "photo.png": ""})
    export = build_zip(
        {"User Online Activity/Conversations__1.zip": inner, "Financial/Notes.csv": "note\nPaid"}
    )
    lines = import_content(export).format_lines()
    assert (Message.objects.get().text, get_memory_contents()) == ("I swim", [])
    assert "Skipped 1 file (no conversations or memories): Financial/Notes.csv." in lines
    assert (
        "Skipped 1 file (unsupported file type): User Online Activity/Conversations__1.zip/photo.png."
        in lines
    )


def test_only_the_latest_chatgpt_custom_instructions_are_imported():
    latest = build_custom_instructions("Role: Vet\nI live in Cork. I keep bees.", "Use metric units.")
    conversations = [
        build_chatgpt_conversation("c2", latest, day=2),
        build_chatgpt_conversation("c3", latest, day=3),
        build_chatgpt_conversation(
            "c1", build_custom_instructions("I live in Leeds.", "Talk like a pirate.")
        ),
    ]
    import_content(json.dumps(conversations))
    assert get_memory_contents() == ["I keep bees.", "I live in Cork.", "Role: Vet", "Use metric units."]
    assert Memory.objects.get(is_instruction=True).content == "Use metric units."
    assert not Message.objects.exists()


def test_chatgpt_saved_memories_are_imported_once():
    snapshot = "1. [2024-03-12]. User is vegan.\n\n2. [2024-03-01]. User has a dog."
    conversation = build_chatgpt_conversation(
        "c1",
        build_chatgpt_message("User is vegan.", "assistant", recipient="bio"),
        build_chatgpt_message("Forget that the user smokes.", "assistant", recipient="bio"),
        {"content": {"content_type": "model_editable_context", "model_set_context": snapshot}},
    )
    import_content(json.dumps([conversation]))
    rows = Memory.objects.order_by("stated_at").values_list("content", "statements__stated_at__day")
    assert list(rows) == [("User has a dog.", 1), ("User is vegan.", 12)]


def test_chatgpt_conversation_marked_do_not_remember_is_skipped():
    messages = [
        build_chatgpt_message("I smoke"),
        build_chatgpt_message("Smokes", "assistant", recipient="bio"),
    ]
    assert (
        read_texts(json.dumps([build_chatgpt_conversation("c1", *messages, is_do_not_remember=True)])) == []
    )


def test_message_copied_into_branches_is_stored_once_across_exports():
    shared = build_chatgpt_message("I keep bees")
    parent, first, second = (
        build_chatgpt_conversation(name, shared, build_chatgpt_message(name)) for name in "abc"
    )
    assert import_content(json.dumps([first, parent]), dry_run=True).added["message"] == 3
    import_content(json.dumps([first, parent]))
    import_content(json.dumps([second, first, parent]))
    assert sorted(Message.objects.values_list("text", flat=True)) == ["I keep bees", "a", "b", "c"]


def test_claude_code_transcript_yields_only_typed_text():
    transcript = to_jsonl(
        {"type": "a-future-type", "content": "Not typed"},
        build_event("<command-name>/init</command-name> <command-args>x</command-args>"),
        build_event("I am an expanded command", isMeta=True),
        build_event("I am a summary", isCompactSummary=True),
        build_event("I am a subagent's prompt", isSidechain=True),
        build_event([{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>\nI use tabs"}]),
        build_event([{"type": "tool_result", "content": "I am a file"}, {"type": "text", "text": "Loaded"}]),
        build_event([{"type": "text", "text": "Noted"}], "assistant"),
        build_event("[Request interrupted by user]"),
        build_event("Rename <my-tag> please<system-reminder>I am injected</system-reminder>"),
        {
            "type": "attachment",
            "sessionId": SESSION_ID,
            "attachment": {"type": "queued_command", "prompt": "And test"},
        },
    )
    assert read_texts(transcript + '{"type": "us') == ["I use tabs", "Rename <my-tag> please", "And test"]


def test_claude_code_directory_is_imported_without_its_tool_results(tmp_path):
    (results := tmp_path / "project" / SESSION_ID / "tool-results").mkdir(parents=True)
    (results / "output.txt").write_text("I am a log")
    (tmp_path / "project" / f"{SESSION_ID}.jsonl").write_text(to_jsonl(build_event("I use tabs")))
    import_files([tmp_path], "ada")
    assert list(Message.objects.values_list("conversation", "text", "stated_at")) == [
        (SESSION_ID, "I use tabs", MARCH)
    ]
    assert get_memory_contents() == []


@pytest.mark.parametrize("serialize", [json.dumps, lambda pages: to_jsonl(*pages)])
def test_mem0_pages_are_read_without_agent_rows(serialize):
    pages = [
        {"count": 4, "next": "2", "results": [{"memory": "Keeps bees", "user_id": "ada", "agent_id": "bot"}]},
        {"count": 4, "next": "3", "results": {"results": [{"memory": "Is a pirate", "agent_id": "bot"}]}},
        {"count": 4, "next": "4", "results": [{"memory": "Swims", "user_id": "ada", "metadata": None}]},
    ]
    report = import_content(serialize(pages), None)
    assert get_memory_contents() == ["Keeps bees", "Swims"]
    assert "The list has several pages, with 4 items in all." in report.notes


def test_conversations_in_an_object_keep_their_dates():
    conversation = {"id": "c1", "date": "2024-03-12", "messages": [{"role": "user", "content": "I swim"}]}
    import_content(json.dumps({"conversations": [conversation], "profile": [{"fact": "Swims"}]}))
    assert (Message.objects.get().stated_at, get_memory_contents()) == (MARCH, [])


def test_mem0_expiration_date_is_the_last_valid_day():
    import_content(to_jsonl({"memory": "Is in Osaka", "user_id": "ada", "expiration_date": "2099-03-12"}))
    assert Memory.objects.get().expires_at == datetime(2099, 3, 12, 23, 59, 59, tzinfo=UTC)
