import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from conflicts.models import Conflict
from distillation.models import Run, Spending
from memories.models import Memory, Message
from memories.storage import MemoryInput, build_memories
from owners.models import Owner
from tests.api_client import ApiClient, get_contents
from tests.factories import (
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    get_past_time,
    refetch,
    run_distillation,
)


def fill(owner, texts):
    sayings = [MemoryInput(text, stated_at=get_past_time(1)) for text in texts]
    return Memory.objects.bulk_create(build_memories(owner, sayings))


@pytest.fixture
def moved(ada, judge):
    truth = create_truth(ada, "Lives in Texas", evidence="I live in Texas")
    create_memory(ada, "I moved to Ghent", conversation="c7", quote="So I moved to Ghent!")
    judge.set_comparison("Lives in Texas", "I moved to Ghent", "supersedes", "Lives in Ghent")
    run_distillation()
    return f"/truths/{truth.pk}"


@pytest.fixture
def disputed(ada, judge):
    create_truth(ada, "Is vegan", pinned=True)
    create_memory(ada, "I eat fish now")
    judge.set_comparison("Is vegan", "I eat fish now", "supersedes", "Eats fish")
    run_distillation()
    return f"/conflicts/{Conflict.objects.get().pk}"


def test_a_person_creates_edits_and_pins_a_truth(manage_client):
    created = manage_client("POST", "/truths", {"content": "Daughter is called Mara", "type": "relationship"})
    assert (created["source"], created["type"]) == ("user_created", "relationship")
    path = f"/truths/{created['id']}"
    manage_client("PATCH", path, {"content": "Daughter is called Maren", "pinned": True})
    edited = manage_client("PATCH", path, {"category": "Relationships"})
    assert (edited["content"], edited["pinned"]) == ("Daughter is called Maren", True)
    assert (edited["category"], edited["conflicts"]) == ("relationships", [])
    assert [(revision["cause"], revision["role"], revision["actor"]) for revision in edited["revisions"]] == [
        (cause, "person", f"key {manage_client.key.prefix}") for cause in ("created", "edited")
    ]
    assert "content" in manage_client("PATCH", path, {"content": "", "pinned": False}, 422)
    assert manage_client("PATCH", path, {"pinned": False})["pinned"] is False


def test_a_truth_shows_its_evidence_and_history_and_can_be_undone(manage_client, moved):
    truth = manage_client.get(moved)
    [statement] = truth["evidence"][0]["statements"]
    assert (statement["conversation_id"], statement["quote"]) == ("c7", "So I moved to Ghent!")
    change = truth["revisions"][-1]
    assert (change["before"], change["after"]) == ("Lives in Texas", "Lives in Ghent")
    assert get_contents(change["evidence"]) == ["I moved to Ghent"]

    undone = manage_client("POST", f"{moved}/undo")
    assert (undone["content"], get_contents(undone["evidence"])) == ("Lives in Texas", ["I live in Texas"])
    assert "undone already" in manage_client("POST", f"{moved}/undo", {"revision_id": change["id"]}, 409)


def test_a_revision_of_another_truth_is_not_undone(manage_client, ada, moved):
    other = create_truth(ada, "Keeps bees").revisions.get()
    manage_client("POST", f"{moved}/undo", {"revision_id": str(other.pk)}, 404)


def test_rows_deleted_by_a_tool_can_be_restored(manage_client, ada):
    truth, memory = create_truth(ada, "Keeps bees"), create_memory(ada, "I play the oboe")
    manage_client.call_tool("delete_truth", id=str(truth.pk))
    manage_client.call_tool("delete_memory", id=str(memory.pk))
    for path in (f"/truths/{truth.pk}", f"/memories/{memory.pk}"):
        assert manage_client.get(path)["deleted_at"]
        assert manage_client("POST", f"{path}/restore")["status"] == "active"
        assert "already" in manage_client("POST", f"{path}/restore", status=409)


def test_a_memory_is_created_and_edited(manage_client):
    path = (
        f"/memories/{manage_client('POST', '/memories', {'content': 'I run', 'conversation_id': 'c1'})['id']}"
    )
    edited = manage_client("PATCH", path, {"content": "I swim", "importance": 0})
    assert (edited["content"], edited["importance"]) == ("I swim", 0)
    assert edited["statements"][0]["conversation_id"] == "c1"


def test_a_supersession_is_undone(manage_client, ada, judge):
    earlier = create_memory(ada, "I drive a Fiat", days_ago=9)
    create_memory(ada, "I drive a Skoda", days_ago=1)
    judge.set_comparison("I drive a Fiat", "I drive a Skoda", "contradicts")
    run_distillation()
    path = f"/memories/{earlier.pk}"
    assert [change["kind"] for change in manage_client.get(path)["changes"]] == ["superseded"]
    assert get_contents(manage_client("POST", f"{path}/undo")["restored"]) == ["I drive a Fiat"]
    assert refetch(earlier).status == "active"
    manage_client("POST", f"{path}/undo", status=409)


@pytest.mark.parametrize(
    ("body", "status", "truths"),
    [
        ({"action": "accept"}, "accepted", ["Eats fish"]),
        ({"action": "Reject", "content": ""}, "rejected", ["Is vegan"]),
        ({"action": "merge", "content": "Is pescatarian"}, "merged", ["Is pescatarian"]),
        ({"action": "keep both"}, "kept_both", ["Eats fish", "Is vegan"]),
    ],
)
def test_a_conflict_is_resolved_once(manage_client, ada, disputed, body, status, truths):
    [listed] = manage_client.get("/conflicts?status=open")["items"]
    assert (listed["proposed_content"], get_contents(listed["evidence"])) == ("Eats fish", ["I eat fish now"])
    assert "needs content" in manage_client("POST", f"{disputed}/resolve", {"action": "merge"}, 422)
    assert manage_client("POST", f"{disputed}/resolve", body)["status"] == status
    assert get_active_truths(ada) == truths
    assert status in manage_client("POST", f"{disputed}/resolve", body, 409)
    assert manage_client.get("/conflicts?status=open")["items"] == []


def test_lists_are_filtered(manage_client, ada, disputed):
    create_truth(ada, "Keeps 100% of the bees", category="hobbies")
    manage_client.call_tool("delete_truth", id=str(create_truth(ada, "Smokes").pk))
    for query, expected in {
        "": ["Is vegan", "Keeps 100% of the bees", "Smokes"],
        "status=Retired": ["Smokes"],
        "pinned=true&disputed=1&stale=false": ["Is vegan"],
        "pinned=false&status=active&source=": ["Keeps 100% of the bees"],
        "category=hobbies&q=BEES": ["Keeps 100% of the bees"],
        "q=%25": ["Keeps 100% of the bees"],
        "order=newest&limit=1&offset=1": ["Keeps 100% of the bees"],
    }.items():
        assert get_contents(manage_client.get(f"/truths?{query}")["items"]) == expected
    assert "'active' or 'retired'" in manage_client.get("/truths?status=open", 422)
    assert "less than or equal to 1000" in manage_client.get("/memories?limit=1001", 422)


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_pagination_returns_each_row_once_during_erasures(manage_client, ada, order):
    ids = {str(memory.pk) for memory in fill(ada, [f"Garden note {n}" for n in range(45)])}
    Memory.objects.update(stated_at=get_past_time(1), created_at=get_past_time(1))
    seen, cursor = [], ""
    while cursor is not None:
        page = manage_client.get(f"/memories?limit=9&order={order}&cursor={cursor}")
        assert page["count"] == 45 - len(seen) // 9
        seen += [item["id"] for item in page["items"]]
        cursor = page["next_cursor"]
        manage_client("DELETE", f"/memories/{seen[-1]}")
    assert (len(seen), set(seen)) == (45, ids)


def test_a_small_owner_gets_a_full_list_beside_a_large_one(manage_client, ada, bob):
    fill(bob, ["I love gardening"])
    copied = ", ".join(
        f'"{field.column}"' for field in Memory._meta.fields if field.name not in ("id", "digest")
    )
    connection.cursor().execute(
        f"INSERT INTO memories_memory (id, digest, {copied}) "
        f"SELECT uuidv7(), uuidv7(), {copied} FROM memories_memory, generate_series(2, 5000)"
    )
    fill(ada, [f"Gardening note {n}" for n in range(45)])
    contents = get_contents(manage_client.call_tool("search_memories", query="gardening")["results"])
    assert [text.startswith("Gardening note") for text in contents] == [True] * 10


def test_queries_do_not_grow_with_rows(manage_client, ada, judge):
    truth = create_truth(ada, "Is vegan", pinned=True, evidence="I am vegan")

    def count_queries_after(numbers):
        for n in numbers:
            create_truth(ada, f"Fact {n}")
            manage_client("PATCH", f"/truths/{truth.pk}", {"content": f"Is vegan {n}"})
            truth.evidence.add(create_memory(ada, f"Vegan {n}"))
            create_memory(ada, f"Fish {n}")
            judge.set_comparison(f"Is vegan {n}", f"Fish {n}", "contradicts", f"Eats fish {n}")
            run_distillation()
        counts = []
        for path in ("/truths", "/memories", "/conflicts", f"/truths/{truth.pk}", "/status"):
            with CaptureQueriesContext(connection) as queries:
                manage_client.get(path)
            counts.append(len(queries))
        return counts

    assert count_queries_after([0]) == count_queries_after([1, 2, 3])
    assert Conflict.objects.count() == 4


def test_erasure_reports_counts_and_a_dry_run_erases_nothing(manage_client, moved):
    planned = manage_client("DELETE", f"{moved}?with_memories=true&dry_run=true")
    assert (planned["dry_run"], planned["truths"], planned["memories"], planned["revisions"]) == (
        True,
        1,
        2,
        2,
    )
    assert [truth["effect"] for truth in planned["affected_truths"]] == ["erased"]
    assert manage_client.get(moved)["evidence"]
    assert manage_client("DELETE", f"{moved}?with_memories=true") == planned | {"dry_run": False}
    manage_client.get(moved, 404)
    assert find_tables_containing("Ghent") == find_tables_containing("Texas") == []


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("?dryrun=true", None),
        ("?dry_run=maybe", None),
        ("?dry_run=1&dry_run=0", None),
        ("", {"dry_run": True}),
    ],
)
def test_misplaced_dry_run_parameter_erases_nothing(manage_client, query, body):
    manage_client("DELETE", f"/owner{query}", body, 422)
    assert Owner.objects.exists()


def test_erasing_an_owner_reports_counts_and_keeps_other_owners(manage_client, ada, bob):
    fill(ada, [f"Note {n}" for n in range(257)])
    fill(bob, ["One", "Two", "Three"])
    assert (
        manage_client("DELETE", "/owner?dry_run=true")["memories"]
        == manage_client("DELETE", "/owner")["memories"]
        == 257
    )
    manage_client.get("/memories", 401)
    assert ApiClient(bob).get("/memories")["count"] == 3


def test_conversation_is_stored_once_and_can_be_erased(manage_client, tool_client, judge):
    judge.add_extraction("I volunteer at the lifeboat station", "User volunteers at the lifeboat station")
    blocks = [{"type": "text", "text": "I volunteer at the lifeboat station"}]
    body = {"messages": [{"role": "user", "content": blocks}, {"role": "assistant", "content": "Nice!"}]}
    assert tool_client("POST", "/conversations/web/c7/messages", body)["stored"] == 1
    assert tool_client("POST", "/conversations/web/c7/messages", body)["stored"] == 0
    assert Message.objects.get().conversation == "web/c7"
    run_distillation()
    assert manage_client("DELETE", "/conversations/web/c7")["memories"] == 1
    assert "web/c7" in manage_client("DELETE", "/conversations/web/c7", status=404)
    assert find_tables_containing("lifeboat") == []


def test_the_export_is_json_lines_or_csv(manage_client, ada):
    create_truth(ada, "Keeps bees", evidence="I keep bees")
    lines = map(json.loads, manage_client.send("GET", "/export").getvalue().splitlines())
    assert {"I keep bees", "Keeps bees"} <= {line.get("content") for line in lines}
    sheet = manage_client.send("GET", "/export?format=CSV")
    assert sheet["Content-Type"].startswith("text/csv")
    assert b"I keep bees" in sheet.getvalue()


def test_status_is_scoped_to_the_owner(manage_client, ada, bob):
    oldest = create_memory(ada, "I keep bees")
    Memory.objects.filter(pk=create_memory(ada, "I run").pk).update(problem="The judge timed out.")
    Memory.objects.filter(pk=create_memory(ada, "Je cours").pk).update(abstained_by="local")
    create_memory(bob, "I swim")
    for owner, tokens in ((ada, 100), (bob, 5000)):
        Run.objects.create(owner=owner, trigger="command", input_tokens=tokens, output_tokens=10)
    Spending.objects.create(day=get_past_time(0).date(), tokens=5120)

    status = manage_client.get("/status")
    assert [status[name] for name in ("pending", "failed", "abstained", "tokens_today")] == [2, 1, 1, 110]
    assert status["problems"] == ["The judge timed out."]
    assert status["oldest_pending_at"] == oldest.created_at.isoformat().replace("+00:00", "Z")
    all_owners_status = ApiClient(None).get("/status")
    assert (all_owners_status["pending"], all_owners_status["tokens_today"]) == (3, 5120)
