"""Periods, local days, expiry and earlier truths, through the API."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.api_client import get_contents
from tests.factories import create_memory, create_truth, get_past_time, run_distillation
from tests.message_helpers import script_analysis, send_messages

OSAKA = "I'm in Osaka this week"


def test_the_entry_of_the_day_asked_about_comes_first(ada, tool_client, time_machine):
    time_machine.move_to(datetime(2026, 9, 16, 12, tzinfo=UTC))
    subjects = ["whales", "Rome", "jazz", "chess", "bread", "tides", "Mars", "owls", "wool", "tea"]
    for days_ago in range(1, 21):
        kind = "novel" if days_ago > 10 else "long article"
        create_memory(ada, f"I read a {kind} about {subjects[days_ago % 10]}", days_ago, type="event")
    question = "What did I read last Sunday?"

    for results in (
        tool_client.call_tool("search_memories", query=question)["results"],
        tool_client.get_context(question)["memories"],
    ):
        assert results[0]["stated_at"].startswith("2026-09-13")


def test_day_boundaries_use_the_owners_time_zone(manage_client, judge):
    script_analysis(judge, "I cooked laksa", "I cooked laksa")
    message = {"role": "user", "content": "I cooked laksa", "created_at": "2026-03-10T21:30:00-07:00"}
    manage_client("POST", "/conversations/c1/messages", {"messages": [message]})
    manage_client.call_tool("store_memory", content="I cooked dal", stated_at="2026-03-10T22:00:00-07:00")
    manage_client.call_tool("store_memory", content="I cooked pho", stated_at="2026-03-11T04:00:00Z")
    manage_client.call_tool("store_memory", content="I cooked stew", stated_at="2026-03-10")
    run_distillation()

    def search_day(tool):
        reply = manage_client.call_tool(tool, query="cooking", since="2026-03-10", until="2026-03-10")
        return sorted(get_contents(reply["results"]))

    assert search_day("search_messages") == ["I cooked laksa"]
    assert search_day("search_memories") == ["I cooked dal", "I cooked laksa", "I cooked stew"]

    manage_client("PATCH", "/owner", {"time_zone": "America/Los_Angeles"})
    assert len(search_day("search_memories")) == 4
    assert manage_client.get_context("What have I cooked?")["prompt"].count("- 2026-03-10: ") == 4
    assert "time_zone" in manage_client("PATCH", "/owner", {"time_zone": "../etc"}, status=422)


@pytest.mark.parametrize("conversations", [("a", "b"), ("a", "a")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_repeated_event_keeps_both_dates(tool_client, conversations, order):
    for conversation, day in zip(conversations, ("2026-03-04", "2026-09-09")[::order], strict=True):
        tool_client.call_tool(
            "store_memory",
            content="I gave blood today",
            stated_at=f"{day}T10:00Z",
            conversation_id=conversation,
        )
    prompt = tool_client.get_context("When did I give blood?")["prompt"]

    assert "2026-03-04" in prompt and "2026-09-09" in prompt
    for month, expected_count in (("2026-03", 1), ("2026-06", 0), ("2026-09", 1)):
        reply = tool_client.call_tool("search_memories", query="blood", since=month, until=month)
        assert len(reply["results"]) == expected_count


def test_expired_memory_is_recalled_only_for_the_past(tool_client, time_machine):
    time_machine.move_to(datetime(2026, 9, 16, 12, tzinfo=UTC))
    tool_client.call_tool("store_memory", content=OSAKA, expires_at="2026-09-20")
    time_machine.shift(timedelta(days=4))
    assert "until about 2026-09-20" in tool_client.get_context("Where can I eat in Osaka?")["prompt"]

    time_machine.shift(timedelta(days=1))
    assert tool_client.get_context("Where can I eat in Osaka?")["prompt"] == ""
    assert tool_client.call_tool("search_memories", query="Osaka")["results"] == []
    [result] = tool_client.call_tool("search_memories", query="Osaka", include_past=True)["results"]
    assert result["status"] == "expired"
    assert get_contents(tool_client.get_context("Where was I last week?")["memories"]) == [OSAKA]

    tool_client.call_tool("store_memory", content=OSAKA, expires_at="this week")
    assert get_contents(tool_client.get_context("Where can I eat in Osaka?")["memories"]) == [OSAKA]


@pytest.mark.parametrize(
    ("fields", "is_current"),
    [
        ({"type": "context"}, False),
        ({"expires_after_days": 3}, False),
        ({"expires_after_days": 30}, True),
        ({}, True),
    ],
)
def test_the_judge_marks_what_is_temporary(ada, tool_client, judge, fields, is_current):
    script_analysis(judge, OSAKA, OSAKA, **fields)
    send_messages(ada, "c1", OSAKA, days_ago=10)
    run_distillation()
    assert ("Osaka" in tool_client.get_context("Where can I eat in Osaka?")["prompt"]) == is_current


def test_earlier_texts_of_a_truth_come_with_their_dates(ada, tool_client, judge):
    create_truth(ada, "Lives in Tartu", days_ago=300, evidence="I live in Tartu")
    create_truth(ada, "Plays the oboe")
    for days_ago, previous, city in ((200, "Tartu", "Ghent"), (50, "Ghent", "Cork")):
        judge.set_comparison(f"Lives in {previous}", f"We moved to {city}", "supersedes", f"Lives in {city}")
        create_memory(ada, f"We moved to {city}", days_ago)
        run_distillation()

    def search_versions(**arguments):
        reply = tool_client.call_tool(
            "search_truths", query="Where did I live before?", include_past=True, **arguments
        )
        return {
            version["content"]: [date and date[:10] for date in (version["held_from"], version["held_until"])]
            for version in reply["results"]
        }

    first, second, third = (str(get_past_time(days).date()) for days in (300, 200, 50))
    assert search_versions(limit=3) == {
        "Lives in Tartu": [first, second],
        "Lives in Ghent": [second, third],
        "Lives in Cork": [third, None],
    }
    assert list(search_versions(until=str(get_past_time(250).date()))) == ["Lives in Tartu"]
    assert "Tartu" not in str(tool_client.call_tool("search_truths", query="Where did I live before?"))


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("search_memories", {"query": "x", "since": "soonish"}, "`since` takes a date"),
        ("search_messages", {"query": "x", "until": "2026-13-45"}, "`until` takes a date"),
        ("search_truths", {"query": "x", "until": "0001-01-01T00:00+05:00"}, "`until` takes a date"),
        ("search_truths", {"query": "x", "since": "2026-03-05", "until": "2026-03-04"}, "later than `until`"),
        ("store_memory", {"content": "x", "expires_at": "never ever"}, "`expires_at` takes a date"),
        ("get_profile", {"categories": ["work"]}, "professional"),
    ],
)
def test_a_bad_argument_is_named(tool_client, tool, arguments, expected):
    assert expected in tool_client.call_tool(tool, status=422, **arguments)
