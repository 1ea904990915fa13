import pytest

from owners.errors import InvalidRequestError
from owners.keys import create_key
from owners.models import ApiKey
from tests.api_client import ApiClient, get_contents
from tests.factories import create_memory, create_truth, get_accessed_contents, run_distillation
from tests.message_helpers import script_analysis, send_messages

READS = [
    ("/context", {"message": "my work and my diabetes", "max_memories": 0}),
    ("/context", {"message": "my work and my diabetes"}),
    ("/tools/get_profile", {}),
    ("/tools/search_truths", {"query": "work diabetes", "include_past": True}),
    ("/tools/search_memories", {"query": "work diabetes", "include_past": True}),
    ("/tools/search_messages", {"query": "work diabetes"}),
]


@pytest.fixture
def health_truth(ada, judge):
    """Every text that a work assistant must not see has the word "diabetes"."""
    truth = create_truth(ada, "Has diabetes", pinned=True, category="health")
    create_truth(ada, "Works as a surveyor", category="professional")
    create_memory(ada, "My diabetes was stored with no category")
    judge.set_comparison("Has diabetes", "My diabetes is gone", "supersedes", "No longer has diabetes")
    create_memory(ada, "My diabetes is gone", category="health")
    text = "I work at Arup, and is diabetes hereditary?"
    script_analysis(judge, text, "I work at Arup", category="professional")
    send_messages(ada, "c1", text, "What should people with diabetes eat at work?")
    run_distillation()
    return truth


@pytest.fixture
def work_client(ada):
    client = ApiClient(ada, "tool")
    ApiKey.objects.filter(pk=client.key.pk).update(categories=["professional", "personal"])
    return client


def test_the_argument_and_the_key_limit_every_read(health_truth, tool_client, work_client):
    for path, body in READS:
        assert "diabetes" in str(tool_client("POST", path, body))
        for reply in (
            tool_client("POST", path, {**body, "categories": ["professional", "personal"]}),
            work_client("POST", path, body),
            work_client("POST", path, {**body, "categories": "health, professional"}),
        ):
            assert "diabetes" not in str(reply) and ("Arup" in str(reply) or "surveyor" in str(reply))


def test_a_limited_key_cannot_reach_other_categories_by_id(health_truth, tool_client, work_client):
    [conflict] = tool_client.call_tool("list_conflicts")["results"]

    assert work_client.call_tool("list_conflicts")["results"] == []
    assert "diabetes" not in str(work_client.call_tool("forget_topic", query="diabetes"))
    work_client.call_tool("resolve_conflict", 404, id=conflict["id"], action="reject")
    work_client.call_tool("delete_truth", 404, id=str(health_truth.pk))
    work_client.call_tool("forget_topic", 404, ids=[str(health_truth.pk)])


def test_the_hook_keeps_to_the_keys_categories(health_truth, work_client):
    event = {"session_id": "s1", "hook_event_name": "UserPromptSubmit", "prompt": "my work and my diabetes"}
    reply = str(work_client("POST", "/hooks/claude-code", event))
    assert "surveyor" in reply and "diabetes" not in reply


def test_an_explicit_personal_category_is_sure(tool_client, work_client):
    tool_client.call_tool("store_memory", content="I live in Leeds", category="personal")
    assert get_contents(work_client.call_tool("search_memories", query="home")["results"]) == [
        "I live in Leeds"
    ]


def test_a_manage_key_cannot_be_limited(ada):
    with pytest.raises(InvalidRequestError, match="cannot be limited"):
        create_key(ada, "manage", categories=["professional"])


def test_the_profile_groups_truths_and_adds_lasting_memories(ada, tool_client):
    create_truth(ada, "Keeps bees", evidence="I keep bees", category="hobbies")
    create_truth(ada, "Works as a vet", category="professional")
    create_memory(ada, "I cooked dal", type="event")
    create_memory(ada, "I'm allergic to penicillin")

    profile = tool_client.call_tool("get_profile")

    assert {name: get_contents(truths) for name, truths in profile["truths"].items()} == {
        "professional": ["Works as a vet"],
        "hobbies": ["Keeps bees"],
    }
    assert get_contents(profile["memories"]) == ["I'm allergic to penicillin"]
    assert 'Hobbies:\n- "Keeps bees"' in profile["prompt"] and not get_accessed_contents()
    assert tool_client.call_tool("get_profile", max_tokens=0)["omitted_truth_count"] == 2
