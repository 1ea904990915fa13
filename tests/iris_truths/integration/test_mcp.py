import json
import re
import shlex
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import LATEST_PROTOCOL_VERSION

from api.mcp import TOOLS_BY_NAME, to_mcp_tool
from tests.installation import MANAGE, wait_until

# `manage.py mcp` on a clock that is as many hours ahead as a file says.
WITH_CLOCK = """
import os, pathlib, sys, threading, time, time_machine
hours = pathlib.Path(sys.argv.pop(1))
clock = time_machine.travel(time.time()).start()
def follow():
    while True:
        if hours.exists() and hours.read_text():
            clock.shift(int(hours.read_text()) * 3600)
            hours.unlink()
        time.sleep(0.02)
threading.Thread(target=follow, daemon=True).start()
os.environ["DJANGO_SETTINGS_MODULE"] = "iris_truths.settings"
import django; django.setup()
from distillation import background
from iris_truths import cli
background.IDLE_SECONDS = 0.3
cli.main()
"""


class Assistant:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __call__(self, name, failing=False, **arguments):
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert result.is_error == failing, result.content
        return json.loads(result.content[0].text)


@contextmanager
def connect_client(mode="auto", **server):
    client = Client(StdioServerParameters(**server), mode=mode)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Assistant(portal, client)


@contextmanager
def connect_http_client(mode, url, headers):
    http_client = httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)
    client = Client(streamable_http_client(url, http_client=http_client), mode=mode)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Assistant(portal, client)


def parse_json_blocks(printed):
    return [json.loads(block) for block in re.findall(r"^{.*?^}", printed, re.DOTALL | re.MULTILINE)]


def parse_claude_code_servers(printed):
    return [json.loads(shlex.split(line)[-1]) for line in printed.splitlines() if line.startswith("claude ")]


def test_the_printed_http_configurations_work_across_processes(installation):
    _, port = installation.serve("--web-only", "--processes", "2")
    printed = installation.run_command(
        "mcp", "--owner=cy", "--print-config", "--create-key", f"--url=http://127.0.0.1:{port}"
    )
    _, hook_settings, cursor_settings = parse_json_blocks(printed)
    server = cursor_settings["mcpServers"]["iris-truths"]
    assert parse_claude_code_servers(printed)[1] == {"type": "http", **server}

    with connect_http_client("legacy", **server) as call:
        call("store_memory", content="I keep bees")
    with connect_http_client("auto", **server) as call:
        tools = call.portal.call(call.client.list_tools).tools
        assert call.client.protocol_version == LATEST_PROTOCOL_VERSION
        assert tools == [to_mcp_tool(tool) for tool in TOOLS_BY_NAME.values()]
        assert "I keep bees" in call("get_context", message="my bees")["prompt"]

    [hook] = hook_settings["hooks"]["UserPromptSubmit"][0]["hooks"]
    event = {"session_id": "s1", "hook_event_name": "UserPromptSubmit", "prompt": "How are my bees?"}
    response = httpx2.post(hook["url"], headers=hook["headers"], json=event, timeout=60, trust_env=False)
    assert "I keep bees" in response.json()["hookSpecificOutput"]["additionalContext"]


def test_the_handshake_waits_for_neither_database_nor_model(empty_installation):
    env = empty_installation.env | {
        "DATABASE_URL": f"postgres:///none?host={empty_installation.data_dir}",
        "IRIS_EMBEDDING_MODEL": str(empty_installation.data_dir),
    }
    with connect_client(
        "legacy", command=sys.executable, args=[str(MANAGE), "mcp", "--owner=ada"], env=env
    ) as call:
        tools = call.portal.call(call.client.list_tools).tools
        assert [tool.name for tool in tools] == list(TOOLS_BY_NAME)
        read_only = {tool.name for tool in tools if tool.annotations.read_only_hint}
        assert read_only == {
            "get_context",
            "get_profile",
            "list_conflicts",
            "search_truths",
            "search_memories",
            "search_messages",
        }
        assert "get_context" in call.client.instructions
        assert call("get_context", failing=True, message="Hello")["error"] == "unavailable"


def test_the_printed_configuration_starts_a_server_on_the_same_store(installation, tmp_path):
    printed = installation.run_command(
        "mcp", "--owner", "Cy O'Neil", "--print-config", ANTHROPIC_API_KEY="unrelated"
    )
    server = parse_json_blocks(printed)[0]["mcpServers"]["iris-truths"]
    assert parse_claude_code_servers(printed)[0] == server
    assert list(server["env"]) == ["IRIS_DATA_DIR"]

    server["env"] |= {name: value for name, value in installation.env.items() if name.startswith("HF_")}
    with connect_client(**server, cwd=tmp_path) as call:
        assert call("get_context", message="bees")["memories"] == []
        stored = call("store_memory", content="I keep bees", category="Hobbies")
        assert "I keep bees" in call("get_context", message="my bees")["prompt"]
        assert "content" in call("update_memory", failing=True, id=stored["id"], text="Hi")["detail"]
        assert "store_memory" in call("remember", failing=True)["detail"]
        assert installation.execute_sql(
            "SELECT name FROM owners_owner o JOIN memories_memory ON owner_id = o.id"
        ) == [("Cy O'Neil",)]


def test_a_secret_setting_is_left_to_be_pasted(empty_installation):
    printed = empty_installation.run_command(
        "mcp", "--owner=ada", "--print-config", DATABASE_URL="postgres://u:made-up@db/iris"
    )
    assert '"DATABASE_URL": "PASTE' in printed
    assert "made-up" not in printed


def test_with_nothing_else_running_what_is_often_said_becomes_a_truth_overnight(installation, tmp_path):
    clock = tmp_path / "hours"

    def wait(hours):
        clock.write_text(str(hours))
        wait_until(lambda: not clock.exists())

    arguments = ["-c", WITH_CLOCK, str(clock), "mcp", "--owner=ada"]
    with connect_client(
        command=sys.executable, args=arguments, env=installation.env, cwd=MANAGE.parent
    ) as call:
        for _ in range(3):
            wait(2)
            for _ in range(2):
                call("store_memory", content="I am vegetarian")
        assert installation.execute_sql("SELECT count(*) FROM memories_statement") == [(3,)]
        wait(24)
        [truth] = wait_until(lambda: call("search_truths", query="vegetarian food")["results"])
        assert (truth["content"], truth["source"]) == ("Is vegetarian", "promoted")


def test_it_outlives_its_database_connection_and_ends_with_its_input(installation):
    server = installation.start("mcp", "--owner=ada")

    def ask(method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=server.stdin)
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"]

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "t", "version": "1"})
    assert not ask("tools/call", name="search_truths", arguments={"query": "bees"})["isError"]
    assert installation.execute_sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE state = 'idle'"
    )
    assert not ask("tools/call", name="store_memory", arguments={"content": "I keep bees"})["isError"]
    assert (server.communicate(timeout=30)[0], server.returncode) == ("", 0)


def test_a_client_asks_about_an_imported_history(installation, tmp_path):
    today = datetime.now(UTC).date()
    lines = [
        {"kind": "truth", "content": "Lives in Tartu", "source": "promoted", "stated_at": "2025-01-10"},
        {"kind": "truth", "content": "Has asthma", "category": "health"},
        {"kind": "truth", "content": "Works as a vet", "category": "professional"},
        {"kind": "conflict", "existing_content": "Lives in Tartu", "proposed_content": "Lives in Ghent"},
        {"kind": "conflict", "existing_content": "Works as a vet", "proposed_content": "Works as a chef"},
        {"content": "I cooked laksa", "stated_at": "2026-03-10T21:30:00-07:00"},
        {"content": "I cooked dal", "stated_at": "2026-03-11T19:00:00-07:00"},
        {"content": "My ex-husband Dan took the piano"},
        {"id": "c1", "messages": [{"role": "user", "content": "Draft a reply to Dan"}]},
    ]
    (path := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, lines)))
    installation.run_command("import_memories", str(path), "--owner=dee")
    _, port = installation.serve("--web-only")

    def connect(*flags):
        key = installation.run_command("create_api_key", "--owner=dee", *flags)
        return connect_http_client("auto", f"http://127.0.0.1:{port}/mcp", {"Authorization": f"Bearer {key}"})

    with connect("--categories", "professional") as call:
        assert list(call("get_profile")["truths"]) == ["professional"]
    with connect() as call:
        assert call("get_context", message="Hello")["memories"] == []

        [resource] = call.portal.call(call.client.list_resources).resources
        [profile] = call.portal.call(call.client.read_resource, resource.uri).contents
        assert profile.text == call("get_profile")["prompt"] and "Has asthma" in profile.text

        conflicts = {each["existing_content"]: each["id"] for each in call("list_conflicts")["results"]}
        assert (
            call("resolve_conflict", id=conflicts["Lives in Tartu"], action="accept")["status"] == "accepted"
        )
        refusal = call("resolve_conflict", id=conflicts["Works as a vet"], action="accept")
        assert refusal["status"] == "open" and f":{port}/admin/" in refusal["review_url"]

        versions = call("search_truths", query="Where did I live before?", include_past=True)["results"]
        [past] = [each for each in versions if each["held_until"]]
        assert (past["content"], past["held_from"][:10]) == ("Lives in Tartu", "2025-01-10")

        [meal] = call("search_memories", query="cooking", since="2026-03-10", until="2026-03-10")["results"]
        assert meal["content"] == "I cooked laksa"

        call("store_memory", content="I'm in Osaka this week", expires_at=str(today - timedelta(days=2)))
        assert "Osaka" not in call("get_context", message="Where should I eat in Osaka?")["prompt"]

        topic = call("forget_topic", query="my ex")
        ids = [item["id"] for item in topic["memories"] + topic["messages"]]
        assert len(call("forget_topic", ids=ids)["deleted_ids"]) == 2
        assert call("search_messages", query="Dan")["results"] == []
