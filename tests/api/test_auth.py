from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from memories.models import Memory
from owners.keys import revoke_key
from owners.models import Owner
from tests.api_client import ApiClient, get_contents
from tests.factories import create_memory


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer ", "Basic YTpi", "Bearer é\0", "Bearer " + "x" * 9999]
)
def test_malformed_token_is_rejected_without_a_query(manage_client, header, monkeypatch):
    monkeypatch.delattr("owners.keys.run_prepared")
    manage_client.headers["Authorization"] = header
    reply = manage_client.send("GET", "/tools")
    assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")


def test_the_scheme_may_be_in_any_case(manage_client):
    manage_client.headers["Authorization"] = f"bearer  {manage_client.token} "
    assert manage_client.get("/tools")


def test_a_revoked_key_fails_on_the_next_request(manage_client):
    manage_client.get("/tools")
    revoke_key(manage_client.key)
    assert manage_client.token not in manage_client.get("/tools", 401)


def test_a_key_to_all_owners_creates_one_with_its_first_write(db):
    manage_client = ApiClient(None, named="cy")
    assert manage_client.get_context("bees") == {"truths": [], "memories": [], "messages": [], "prompt": ""}
    assert manage_client.call_tool("search_truths", query="bees") == manage_client.call_tool(
        "search_memories", query="bees"
    )
    manage_client.call_tool("store_memory", 422, content="")
    assert not Owner.objects.exists()

    manage_client.call_tool("store_memory", content="I keep bees")
    assert Memory.objects.get().owner.name == "cy"
    assert get_contents(manage_client.get_context("bees")["memories"]) == ["I keep bees"]


@pytest.mark.parametrize("path", ["/truths", "/memories"])
def test_a_manage_route_returns_the_first_write_of_a_new_owner(db, path):
    assert ApiClient(None, named="cy")("POST", path, {"content": "Keeps bees"})["content"] == "Keeps bees"


def test_a_key_to_all_owners_has_to_name_one(ada):
    create_memory(ada, "I keep bees")
    manage_client = ApiClient(None)
    assert manage_client.get("/tools")
    assert "X-Iris-Owner" in manage_client.get_context("bees", 422)
    assert "X-Iris-Owner" in manage_client.get("/export", 422)
    assert "X-Iris-Owner" in manage_client("DELETE", "/owner", status=422)


def test_only_the_header_for_encoded_names_is_decoded(db):
    manage_client = ApiClient(None, named="Jos%C3%A9")
    manage_client.call_tool("store_memory", content="I keep bees")
    manage_client.headers["X-Iris-Owner-Encoded"] = manage_client.headers.pop("X-Iris-Owner")
    manage_client.call_tool("store_memory", content="I keep bees")
    assert {owner.name for owner in Owner.objects.all()} == {"Jos%C3%A9", "José"}
    manage_client.headers["X-Iris-Owner-Encoded"] = "Jos%E9"
    manage_client.call_tool("store_memory", 422, content="I keep bees")


@pytest.mark.parametrize("name", ["x" * 151, "a\0b", "a\tb"])
def test_invalid_owner_name_is_rejected(db, name):
    assert "printable" in ApiClient(None, named=name).call_tool("store_memory", 422, content="I keep bees")


def test_an_owners_key_cannot_name_another(ada, bob):
    assert ApiClient(ada, named="ada").call_tool("store_memory", content="I keep bees")
    refusals = {
        ApiClient(ada, named=name).call_tool("store_memory", 403, content="Hi") for name in ("bob", "nobody")
    }
    assert len(refusals) == 1


def test_rate_limit_resets_in_the_next_minute(manage_client, tool_client, settings):
    settings.IRIS_REQUESTS_PER_MINUTE = 2
    with time_machine.travel(timezone.now().replace(second=45), tick=False) as clock:
        replies = [manage_client.send("GET", "/tools") for _ in range(3)]
        assert [reply.status_code for reply in replies] == [200, 200, 429]
        assert replies[-1]["Retry-After"] == "15"
        assert tool_client.get("/tools")
        clock.shift(timedelta(seconds=15))
        assert manage_client.get("/tools")
