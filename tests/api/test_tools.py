from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import jsonschema
import pytest
from django.db import connection
from django.utils import timezone

from conflicts.models import Conflict
from memories.models import Access, Memory
from tests.api_client import ApiClient, get_contents
from tests.factories import create_memory, create_truth, refetch, run_distillation

SEARCH_ARGUMENTS = ["limit", "since", "until", "categories", "conversation_id"]
ARGUMENTS = {
    "store_truth": (["content"], ["category", "pinned"]),
    "search_truths": (["query"], [*SEARCH_ARGUMENTS, "include_past"]),
    "update_truth": (["id", "content"], []),
    "delete_truth": (["id"], ["with_memories"]),
    "store_memory": (
        ["content"],
        ["type", "category", "importance", "stated_at", "conversation_id", "expires_at"],
    ),
    "search_memories": (["query"], [*SEARCH_ARGUMENTS, "include_past"]),
    "update_memory": (["id", "content"], []),
    "delete_memory": (["id"], []),
    "search_messages": (["query"], SEARCH_ARGUMENTS),
    "get_profile": ([], ["max_tokens", "categories"]),
    "forget_topic": ([], ["query", "ids"]),
    "list_conflicts": ([], ["limit"]),
    "resolve_conflict": (["id", "action"], ["content"]),
}


def test_the_list_is_what_the_anthropic_sdk_takes(tool_client):
    tools = tool_client.get("/tools")
    assert [tool["name"] for tool in tools] == list(ARGUMENTS)
    for tool in tools:
        assert list(tool) == ["name", "description", "input_schema"]
        schema, (required, optional) = tool["input_schema"], ARGUMENTS[tool["name"]]
        jsonschema.Draft202012Validator.check_schema(schema)
        assert (schema.get("required", []), list(schema["properties"])) == (required, required + optional)
        assert schema["additionalProperties"] is False
        assert all(isinstance(parameter["type"], str) for parameter in schema["properties"].values())


def test_the_openai_format_has_the_same_tools(tool_client):
    for tool, openai_tool in zip(
        tool_client.get("/tools"), tool_client.get("/tools?format=openai"), strict=True
    ):
        tool["parameters"] = tool.pop("input_schema")
        assert openai_tool == {"type": "function", "function": tool}
    assert "'anthropic' or 'openai'" in tool_client.get("/tools?format=other", 422)


def test_a_memory_is_stored_found_corrected_and_deleted(tool_client):
    stored = tool_client.call_tool("store_memory", content="I keep bees", category="hobbies", importance=0.9)
    assert (stored["category"], stored["importance"], stored["status"]) == ("hobbies", 0.9, "active")
    [result] = tool_client.call_tool("search_memories", query="beekeeping")["results"]
    assert result["id"] == stored["id"]

    assert (
        tool_client.call_tool("update_memory", id=stored["id"], content="I keep wasps")["id"] == stored["id"]
    )
    assert get_contents(tool_client.get_context("wasps")["memories"]) == ["I keep wasps"]

    assert get_contents(tool_client.call_tool("delete_memory", id=stored["id"])["retired_memories"]) == [
        "I keep wasps"
    ]
    assert tool_client.call_tool("search_memories", query="wasps", include_past=True) == {"results": []}
    assert "already" in tool_client.call_tool("delete_memory", id=stored["id"])["note"]
    assert "retired" in tool_client.call_tool("update_memory", 409, id=stored["id"], content="I keep ants")


def test_a_truth_is_stored_found_updated_and_deleted(tool_client):
    stored = tool_client.call_tool("store_truth", content="Is vegetarian")
    assert (stored["source"], stored["protected"], stored["pinned"]) == ("agent", True, False)
    assert get_contents(tool_client.call_tool("search_truths", query="vegetarian food")["results"]) == [
        "Is vegetarian"
    ]

    updated = tool_client.call_tool("update_truth", id=stored["id"], content="Is vegan")
    assert (updated["id"], updated["content"], updated["conflict_id"]) == (stored["id"], "Is vegan", None)

    assert get_contents(tool_client.call_tool("delete_truth", id=stored["id"])["retired_truths"]) == [
        "Is vegan"
    ]
    assert tool_client.call_tool("search_truths", query="vegan food") == {"results": []}


@pytest.mark.parametrize("with_memories", [False, True])
def test_deleting_a_truth_reports_the_status_of_its_evidence(tool_client, ada, with_memories):
    truth = create_truth(ada, "Lives in Texas", evidence="I live in Texas")
    reply = tool_client.call_tool("delete_truth", id=str(truth.pk), with_memories=with_memories)
    lists = [get_contents(reply["remaining_memories"]), get_contents(reply["retired_memories"])]
    assert lists == ([[], ["I live in Texas"]] if with_memories else [["I live in Texas"], []])


@pytest.mark.parametrize("scope", ["tool", "manage"])
@pytest.mark.parametrize(
    ("tool", "arguments"), [("update_truth", {"content": "Eats fish"}), ("delete_truth", {})]
)
def test_tool_change_to_a_user_confirmed_truth_needs_review(ada, scope, tool, arguments):
    truth = create_truth(ada, "Is vegan", pinned=True)
    reply = ApiClient(ada, scope).call_tool(tool, id=str(truth.pk), **arguments)
    assert reply["conflict_id"] == str(Conflict.objects.open().get().pk)
    assert "a conflict was opened" in reply["note"]
    assert (refetch(truth).content, refetch(truth).status) == ("Is vegan", "active")


def test_context_reflects_a_replaced_truth(tool_client, ada, judge):
    create_truth(ada, "Lives in Texas", evidence="I live in Texas")
    judge.set_comparison("Lives in Texas", "I just moved to Colorado", "supersedes", "Lives in Colorado")
    assert "Texas" in tool_client.get_context("Where do I live?")["prompt"]
    tool_client.call_tool(
        "store_memory", content="I just moved to Colorado", stated_at=str(timezone.localdate())
    )
    run_distillation()
    context = tool_client.get_context("Where do I live?")
    [truth] = context["truths"]
    assert {"id", "score", "stated_at", "pinned", "source", "disputed"} <= set(truth)
    assert truth["content"] == "Lives in Colorado"
    assert "Texas" not in str(context)
    past = tool_client.call_tool("search_memories", query="I live in Texas", include_past=True)["results"]
    assert (past[0]["content"], past[0]["status"]) == ("I live in Texas", "superseded")


def test_access_counts_once_per_conversation_and_not_for_listing(tool_client, manage_client, ada):
    memory = create_memory(ada, "I keep bees")
    for conversation in ("c1", "c1", 2):
        tool_client.get_context("my bees", conversation_id=conversation)
        tool_client.call_tool("search_memories", query="bees", conversation_id=conversation)
    manage_client.get("/memories")
    assert manage_client.get(f"/memories/{memory.pk}")["access_count"] == 2
    assert {access.conversation for access in Access.objects.all()} == {"c1", "2"}


@pytest.mark.parametrize(
    "written",
    ["2024-03-12", "2024-03-12T00:00:00", "2024-03-12 01:00+01:00", "20240312", "12 March 2024", 1710201600],
)
def test_date_formats_are_parsed(tool_client, written):
    stored = tool_client.call_tool("store_memory", content="I keep bees", stated_at=written)
    assert datetime.fromisoformat(stored["stated_at"]) == datetime(2024, 3, 12, tzinfo=UTC)


def test_todays_date_alone_is_now(tool_client):
    stored = tool_client.call_tool("store_memory", content="I keep bees", stated_at=str(timezone.localdate()))
    assert timezone.now() - datetime.fromisoformat(stored["stated_at"]) < timedelta(minutes=1)


def test_unambiguous_argument_variants_are_accepted(tool_client):
    stored = tool_client.call_tool(
        "store_memory", content="I run", type=" Habit", category="HEALTH", importance="0.7", stated_at=""
    )
    assert (stored["type"], stored["category"], stored["importance"]) == ("habit", "health", 0.7)
    assert (
        tool_client.call_tool("store_truth", content="Runs", category=None, pinned="true")["pinned"] is True
    )
    assert tool_client.call_tool("search_memories", query="run", limit=None, include_past=None)["results"]
    assert tool_client.call_tool("delete_memory", id=f" {stored['id'].upper()}")["retired_memories"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({}, "content: This argument is required"),
        ({"content": None}, "content: This argument is required"),
        ({"content": " "}, "empty"),
        ({"content": ["I run"]}, "content: Input should be a valid string"),
        ({"content": "x" * 10_001}, "at most 10000"),
        ({"text": "I run"}, "Unknown argument 'text'. This call takes: content, type,"),
        ({"content": "I run", "category": "sport"}, "category: Input should be 'personal', 'professional',"),
        ({"content": "I run", "importance": 7}, "importance: Input should be less than or equal to 1"),
        ({"content": "I run", "stated_at": "yesterday"}, "is not a date. Write it like"),
        ({"content": "I run", "stated_at": "2024"}, "is not a date"),
        ({"content": "I run", "stated_at": "01/02/2024"}, "either way round"),
        ({"content": "I run", "stated_at": "2999-01-01"}, "between 1900 and now"),
    ],
)
def test_validation_error_explains_the_correction(tool_client, arguments, says):
    assert says in tool_client.call_tool("store_memory", 422, **arguments)
    assert not Memory.objects.exists()


def test_unknown_tool_error_lists_the_tool_names(tool_client):
    assert "store_memory" in tool_client.call_tool("remember", 404, content="I run")


def test_eight_identical_calls_at_once_make_one_memory(transactional_db, tool_client):
    ready = Barrier(8)

    def store(_):
        try:
            ready.wait()
            return tool_client.call_tool("store_memory", content="I play the oboe", conversation_id="c1")[
                "id"
            ]
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(store, range(8))) == {str(Memory.objects.get().pk)}
