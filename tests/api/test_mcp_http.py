import json

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from api.mcp import TOOLS_BY_NAME
from memories.models import Memory
from owners.keys import revoke_key
from tests.api_client import ApiClient

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def send(client, body=PING, method="POST", **headers):
    headers = {"Host": "127.0.0.1:8000"} | {name.replace("_", "-"): value for name, value in headers.items()}
    return client.send(method, "/mcp", body, prefix="", headers=headers)


def call_method(client, method, **params):
    return send(client, PING | {"method": method, "params": params}).json()["result"]


def call_tool(client, name, **arguments):
    return json.loads(call_method(client, "tools/call", name=name, arguments=arguments)["content"][0]["text"])


@pytest.mark.parametrize("version", HANDSHAKE_PROTOCOL_VERSIONS)
def test_each_handshake_version_is_served_without_a_session(tool_client, version):
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}

    response = send(tool_client, PING | {"method": "initialize", "params": params})

    assert response.json()["result"]["protocolVersion"] == version
    assert "mcp-session-id" not in {name.lower() for name in response.headers}
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert send(tool_client, notification, MCP_Protocol_Version=version).status_code == 202
    tools = send(tool_client, PING | {"method": "tools/list"}, MCP_Protocol_Version=version).json()
    assert [tool["name"] for tool in tools["result"]["tools"]] == list(TOOLS_BY_NAME)


def test_a_subscription_is_refused_instead_of_holding_a_thread(tool_client):
    prefix = "io.modelcontextprotocol/"
    meta = {f"{prefix}protocolVersion": "2026-07-28", f"{prefix}clientCapabilities": {}}
    body = PING | {"method": "subscriptions/listen", "params": {"_meta": meta, "notifications": {}}}

    response = send(tool_client, body, MCP_Protocol_Version="2026-07-28", Mcp_Method="subscriptions/listen")

    assert response.json()["error"]["code"] == -32601


def test_the_key_names_the_owner(tool_client, ada, bob):
    stored = call_tool(tool_client, "store_memory", content="I keep bees")

    assert Memory.objects.get().owner == ada
    assert (
        "I keep bees" in call_tool(ApiClient(None, named="ada"), "get_context", message="my bees")["prompt"]
    )
    assert call_tool(ApiClient(bob), "search_memories", query="bees")["results"] == []
    assert call_tool(ApiClient(bob), "delete_memory", id=stored["id"])["error"] == "not_found"
    assert "X-Iris-Owner" in send(ApiClient(None)).json()["detail"]


def test_a_missing_or_revoked_key_gives_401(tool_client):
    response = send(tool_client, Authorization="")
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")

    revoke_key(tool_client.key)
    assert send(tool_client).status_code == 401


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://["}, 403),
        ({"Host": "[::1]:8000", "Origin": "http://localhost:6274"}, 200),
        ({"Host": "host.docker.internal:8000"}, 200),
        ({"Host": "iris.example", "Origin": "https://iris.example"}, 200),
    ],
)
def test_host_and_origin_are_checked(tool_client, settings, headers, expected_status):
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "iris.example"]

    assert send(tool_client, **headers).status_code == expected_status


@pytest.mark.parametrize("version", ["2025-06-18", "2026-07-28"])
@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 5000], ids=len)
def test_a_malformed_body_gives_400(tool_client, version, body):
    assert send(tool_client, body, MCP_Protocol_Version=version).status_code == 400


def test_other_methods_and_large_bodies_are_refused(tool_client):
    response = send(tool_client, None, "GET")

    assert (response.status_code, response.headers["Allow"]) == (405, "POST")
    assert send(tool_client, b" " * 2_000_001).status_code == 413
