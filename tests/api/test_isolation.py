"""Every route and tool, called by someone who must see nothing. A new one is walked without being listed."""

import json
import re
import uuid

import pytest

from api.mcp import TOOLS_BY_NAME, StdioSession
from api.rest import api as rest
from conflicts.models import Conflict
from memories.models import Memory, Message
from tests.api_client import ApiClient, get_contents, keep_connection_open
from tests.factories import create_memory, create_truth, dump_tables, refetch, run_distillation

SCHEMA = rest.get_openapi_schema(path_prefix="")
ROUTES = [(method.upper(), path) for path, methods in SCHEMA["paths"].items() for method in methods]
FOR_TOOL_KEYS = re.compile(r"/context|/tools.*|/hooks/.*|/conversations/.*/messages")
# A value for each required argument. One that is missing here fails the walk.
VALUES = {
    "content": "Something else",
    "query": "vegan fish bees",
    "message": "vegan fish bees",
    "action": "accept",
    "session_id": "c7",
    "hook_event_name": "Stop",
    "time_zone": "UTC",
    "messages": [{"role": "user", "content": "Something else"}],
}


@pytest.fixture
def secrets(ada, judge):
    """The ids of Ada's things. All her texts hold the word "quince"."""
    truth = create_truth(ada, "Is vegan, quince", pinned=True, evidence="I am vegan, quince")
    memory = create_memory(ada, "I eat fish now, quince", conversation="c7")
    judge.set_comparison(truth.content, memory.content, "supersedes", "Eats fish, quince")
    run_distillation()
    turn = {"messages": [{"role": "user", "content": "I keep bees, quince"}]}
    ApiClient(ada)("POST", "/conversations/c7/messages", turn)
    return {
        "truth": truth.pk,
        "memor": memory.pk,
        "conflict": Conflict.objects.get().pk,
        "conversation": "c7",
        "/messages/": Message.objects.get().pk,
    }


def get_id(name, ids):
    return next((str(id) for kind, id in ids.items() if kind in name), None)


def build_arguments(schema, id):
    names = [*schema.get("required", []), *({"query"} & schema["properties"].keys())]
    return {name: id if name == "id" else VALUES[name] for name in names}


def call(manage_client, method, path, ids):
    id = get_id(path, ids)
    body = str(SCHEMA["paths"][path][method.lower()].get("requestBody"))
    named = re.search(r"schemas/(\w+)", body)
    body = named and build_arguments(SCHEMA["components"]["schemas"][named[1]], id)
    reply = manage_client.send(method, path.format(id=id), body)
    return reply.status_code, reply.getvalue().decode()


def dump_owner_rows(ada, ids):
    markers = ["quince", *(str(pk) for pk in (ada.pk, ids["truth"], ids["memor"], ids["conflict"]))]
    return [
        row for rows in dump_tables().values() for row in rows if any(marker in row for marker in markers)
    ]


def test_schema_includes_every_route():
    operations = [
        operation
        for router in rest._get_bound_routers()
        for view in router.path_operations.values()
        for operation in view.operations
    ]
    assert len(operations) == len(ROUTES) > 25


def test_routes_require_a_key_with_the_right_scope(ada, secrets):
    stranger, tool_client = ApiClient(ada), ApiClient(ada, "tool")
    stranger.headers = {}
    for method, path in ROUTES:
        assert call(stranger, method, path, secrets)[0] == 401, path
        assert (call(tool_client, method, path, secrets)[0] == 403) != bool(FOR_TOOL_KEYS.fullmatch(path)), (
            path
        )


@pytest.mark.parametrize("outsider", ["own key", "named", "unknown"])
def test_an_outsider_sees_and_changes_nothing_on_any_route(ada, bob, secrets, outsider):
    manage_client = (
        ApiClient(bob)
        if outsider == "own key"
        else ApiClient(None, named="bob" if outsider == "named" else "cy")
    )
    before = dump_owner_rows(ada, secrets)
    made_up = {kind: uuid.uuid4() for kind in secrets}
    for method, path in sorted(ROUTES, key=lambda route: (route[1] == "/owner", route[0] != "GET")):
        status, text = call(manage_client, method, path, secrets)
        assert "quince" not in text, path
        takes_id = re.search(r"^/(?!conversations).*{id}|/(update|delete|resolve)_", path)
        assert status == (404 if takes_id else 200), (path, text)
        if takes_id:
            assert call(manage_client, method, path, made_up) == (status, text)
    assert dump_owner_rows(ada, secrets) == before


def test_an_outsider_sees_and_changes_nothing_with_any_mcp_tool(ada, bob, secrets):
    before = dump_owner_rows(ada, secrets)
    for name, tool in TOOLS_BY_NAME.items():
        arguments = build_arguments(tool.get_definition().input_schema, get_id(name, secrets))
        with keep_connection_open():
            [block] = StdioSession("bob").call_tool(name, arguments).content
        assert "quince" not in block.text
        assert json.loads(block.text).get("error") == ("not_found" if "id" in arguments else None)
    assert dump_owner_rows(ada, secrets) == before


@pytest.mark.parametrize("name", ["owner", "owner_id", "user_id"])
def test_a_body_cannot_name_another_owner(manage_client, ada, bob, name):
    memory = create_memory(ada, "I keep bees")
    body = {"content": "I keep wasps", name: "bob"}
    assert name in manage_client.call_tool("update_memory", 422, id=str(memory.pk), **body)
    assert name in manage_client("PATCH", f"/memories/{memory.pk}", body, 422)
    assert (refetch(memory).owner, refetch(memory).content) == (ada, "I keep bees")


def test_interleaved_writes_are_isolated_in_rows_results_and_prompts(db, judge):
    apis = {name: ApiClient(None, named=name) for name in ("ada", "bob")}
    for n in range(20):
        for name, manage_client in apis.items():
            manage_client.call_tool("store_memory", content=f"{name} has {n} bees")
    run_distillation()
    for name, manage_client in apis.items():
        results = (
            manage_client.get_context("bees", max_memories=100)["memories"]
            + manage_client.get("/memories")["items"]
        )
        assert [text.split()[0] for text in get_contents(results)] == [name] * 40
        assert Memory.objects.filter(owner__name=name, content__startswith=name).count() == 20
    assert judge.calls
    assert not any("ada has" in str(call) and "bob has" in str(call) for call in judge.calls)
