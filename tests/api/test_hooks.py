from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from api.hooks import truncate_block
from curation.erasure import erase_expired
from memories.models import Memory, Message, PendingReply
from tests.api_client import ApiClient
from tests.factories import create_truth, dump_tables, run_distillation


def send_event(client, name, session_id="s1", query="", **fields):
    body = {"session_id": session_id, "hook_event_name": name, "cwd": "/project", **fields}
    return client("POST", f"/hooks/claude-code{query}", body)


def submit_prompt(client, prompt, **fields):
    return send_event(client, "UserPromptSubmit", prompt=prompt, **fields)


def send_reply(client, text, **fields):
    return send_event(client, "Stop", last_assistant_message=text, **fields)


def get_stored_messages():
    return list(Message.objects.order_by("stated_at").values_list("conversation", "prompted_by", "text"))


def test_a_prompt_is_stored_and_gets_the_recall_which_is_never_captured(tool_client, ada):
    create_truth(ada, "Is allergic to shellfish")

    output = submit_prompt(tool_client, "Where shall I go for dinner?")["hookSpecificOutput"]

    assert output["hookEventName"] == "UserPromptSubmit"
    assert "Is allergic to shellfish" in output["additionalContext"]
    send_reply(tool_client, output["additionalContext"])
    submit_prompt(tool_client, output["additionalContext"])
    submit_prompt(tool_client, f"{output['additionalContext']}\ngo on")
    assert get_stored_messages() == [("s1", "", "Where shall I go for dinner?"), ("s1", "", "go on")]
    assert submit_prompt(tool_client, "Where shall I go for dinner?", query="?max_tokens=0") == {}


def test_coding_chatter_is_neither_a_memory_nor_recalled(tool_client):
    for prompt in ("I get a TypeError in parse_config", "ok commit and push", "I'm colour blind"):
        submit_prompt(tool_client, prompt)
    run_distillation()

    response = submit_prompt(tool_client, "commit and push the chart colours", session_id="s2")

    assert "colour blind" in Memory.objects.get().content
    assert "commit" in tool_client.get_context("commit and push the chart colours")["prompt"]
    assert "commit" not in str(response)


def test_a_reply_is_context_for_the_next_prompt_of_its_session_only(tool_client, bob):
    assert send_reply(tool_client, "Do you have children?") == {}

    submit_prompt(ApiClient(bob), "Another owner")
    submit_prompt(tool_client, "Another session", session_id="s2")
    submit_prompt(tool_client, "Two, both girls")
    submit_prompt(tool_client, "After an interrupt")

    assert [prompted_by for _, prompted_by, _ in get_stored_messages()] == [
        "",
        "",
        "Do you have children?",
        "",
    ]
    assert not PendingReply.objects.exists()


def test_a_reply_is_masked_and_expires(tool_client):
    send_reply(tool_client, "Connected to postgres://app:made-up-pw-93@db/app")

    assert "Connected" in PendingReply.objects.get().text and "made-up-pw-93" not in str(dump_tables())
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        erase_expired()
    assert not PendingReply.objects.exists()


@pytest.mark.parametrize("erased", ["conversation", "truth"])
def test_an_erasure_deletes_pending_replies(manage_client, ada, erased):
    truth = create_truth(ada, "Grows quince")
    submit_prompt(manage_client, "What shall I cook?")
    send_reply(manage_client, "Something with your quince.")

    manage_client("DELETE", {"conversation": "/conversations/s1", "truth": f"/truths/{truth.pk}"}[erased])

    assert not PendingReply.objects.exists()


@pytest.mark.parametrize(
    "prompt",
    [
        "<task-notification>\n<summary>I live in Oslo</summary></task-notification>",
        'Another Claude session sent a message:\n<cross-session-message from="x">I live in Oslo',
        "<ide_selection>I live in Oslo</ide_selection>",
        "/review I live in Oslo",
        " ",
    ],
)
def test_generated_prompts_and_commands_are_not_stored(tool_client, prompt):
    assert submit_prompt(tool_client, prompt) == {}
    assert not Message.objects.exists()


def test_subagents_and_other_events_are_ignored(tool_client):
    assert submit_prompt(tool_client, "I live in Oslo", agent_id="a1") == {}
    assert send_event(tool_client, "PreToolUse", prompt="I live in Oslo", tool_input={}) == {}
    assert send_reply(tool_client, None) == {}
    assert not Message.objects.exists()
    assert "session_id" in tool_client("POST", "/hooks/claude-code", {"hook_event_name": "Stop"}, 422)


def test_a_very_long_prompt_or_a_path_is_stored(tool_client):
    submit_prompt(tool_client, "/srv/app/main.py fails. " + "log line " * 15_000)

    assert Message.objects.get().text.startswith("/srv/app/main.py fails.")


def test_a_long_block_is_truncated_to_whole_lines():
    lines = truncate_block("\n".join(["<iris_memory>", *["- 🐝 bees"] * 2000, "</iris_memory>"])).split("\n")

    assert 9900 < len("\n".join(lines).encode("utf-16-le")) / 2 <= 10_000
    assert (lines[0], set(lines[1:-1]), lines[-1]) == ("<iris_memory>", {"- 🐝 bees"}, "</iris_memory>")
