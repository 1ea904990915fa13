"""Time each feature through the interface that users call, for a small owner and for a large one.

    python -m benchmarks.interfaces

HTTP requests go to `manage.py serve --web-only`, and a figure is the median of REQUEST_COUNT requests. Each
write is to a different row. A command runs once, and its time includes Python's start-up.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import mcp

from benchmarks.temporary_database import DATA_DIRECTORY

# isort: split
from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from django.utils.crypto import get_random_string

from benchmarks.owner_fixture import load_messages, populate_owner
from benchmarks.peers.servers import PROJECT_ROOT, run_iris
from conflicts.models import Conflict
from dashboard.scope import OWNER_SESSION_KEY
from importexport.models import Import
from inference.links import load_examples
from owners.keys import create_key
from owners.models import ApiKey, Owner

Timing = tuple[str, str, float]  # feature, interface, seconds

SIZES = {"small": (1_000, 2_500), "large": (20_000, 50_000)}  # memory count and message count
REQUEST_COUNT, POSTED_MESSAGE_COUNT, IMPORTED_ROW_COUNT = 5, 20, 1_000
TIMEOUT_SECONDS = 120
MANAGE_PATH = str(PROJECT_ROOT / "manage.py")
TOPICS = ["my ex", "allergies", "my sister", "money worries", "running"]
QUERIES = [
    "Where did I live before?",
    "What did I cook last Tuesday?",
    "Find me somewhere for dinner",
    "Which medicines do I take?",
    "Plan a weekend with the children",
]
SEARCHES: list[tuple[str, dict[str, Any]]] = [
    ("search_truths", {"include_past": True}),
    ("search_memories", {"since": "last year", "until": "today"}),
    ("search_memories", {"categories": ["health"]}),
    ("search_messages", {}),
]
OTHER_ADMIN_PATHS = """
    truths/truth/ review/ changes/ memories/memory/ memories/memory/?order=used conversations/ import/
    distillation/run/ distillation/run/progress/ owners/owner/ owners/owner/{owner}/change/
    truths/truth/{truth}/change/ memories/memory/{memory}/change/ conversations/{owner}/?id=c7
"""


class Session:
    """An HTTP client with a manage key for `owner`, and an admin session in which `owner` is selected."""

    def __init__(self, owner: Owner, port: int) -> None:
        login, csrf_token = Client(), get_random_string(32)
        login.force_login(User.objects.get_or_create(username="admin", is_staff=True, is_superuser=True)[0])
        session = login.session
        session[OWNER_SESSION_KEY] = str(owner.pk)
        session.save()
        _, token = create_key(owner, ApiKey.Scope.MANAGE)
        self.client = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {token}", "X-CSRFToken": csrf_token},
            cookies={
                settings.SESSION_COOKIE_NAME: str(session.session_key),
                settings.CSRF_COOKIE_NAME: csrf_token,
            },
            timeout=TIMEOUT_SECONDS,
            follow_redirects=True,
            trust_env=False,
        )

    def time_request(self, method: str, path: str, **options: Any) -> float:
        started_at = time.perf_counter()
        response = self.client.request(method, path, **options)
        seconds = time.perf_counter() - started_at
        is_tool_error = path == "/mcp" and response.json().get("result", {}).get("isError", True)
        is_page_error = "login" in response.url.path or 'role="alert"' in response.text
        if not response.is_success or is_tool_error or is_page_error:
            raise SystemExit(f"{method} {path} failed ({response.status_code}): {response.text[:500]}")
        return seconds

    def time_rest(self, method: str, path: str, ids: Sequence[object], body: object = None) -> float:
        """Send one request for each of `ids`, which replaces `{}` in `path`."""
        paths = [f"/api/v1/{path.format(row_id)}" for row_id in ids]
        return statistics.median(self.time_request(method, path, json=body) for path in paths)

    def time_posts(self, path: str, bodies: Sequence[object]) -> float:
        return statistics.median(self.time_request("POST", path, json=body) for body in bodies)

    def time_tool(self, interface: str, name: str, calls: Sequence[dict[str, Any]]) -> float:
        if interface == "REST":
            return self.time_posts(f"/api/v1/tools/{name}", calls)
        envelope = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        bodies = [envelope | {"params": {"name": name, "arguments": arguments}} for arguments in calls]
        return self.time_posts("/mcp", bodies)

    def time_page(self, path: str, values: Sequence[object] = range(REQUEST_COUNT)) -> float:
        return statistics.median(self.time_request("GET", f"/admin/{path.format(value)}") for value in values)

    def time_form(self, path: str, forms: Sequence[dict[str, Any]]) -> float:
        return statistics.median(self.time_request("POST", f"/admin/{path}", data=form) for form in forms)


class RowIds:
    """Hands out REQUEST_COUNT ids at a time, and no id twice."""

    def __init__(self, owner: Owner) -> None:
        rows_by_kind = {
            "memory": owner.memory_set.active().filter(truths=None, conflicts=None),
            "truth": owner.truth_set.active().filter(conflicts=None),
            "conflict": Conflict.objects.open().filter(owner=owner),
        }
        self.unused_ids = {
            kind: sorted(map(str, rows.values_list("pk", flat=True))) for kind, rows in rows_by_kind.items()
        }

    def take_ids(self, kind: str) -> list[str]:
        return [self.unused_ids[kind].pop() for _ in range(REQUEST_COUNT)]


def time_read_tools(session: Session) -> Iterator[Timing]:
    cases = [
        (", ".join([f"`{name}`", *options]), name, [{"query": query, **options} for query in QUERIES])
        for name, options in SEARCHES
    ]
    cases += [(f"`{name}`", name, [{}] * REQUEST_COUNT) for name in ("get_profile", "list_conflicts")]
    cases.append(("`forget_topic`, listing", "forget_topic", [{"query": topic} for topic in TOPICS]))
    for feature, name, calls in cases:
        for interface in ("REST", "MCP"):
            yield feature, interface, session.time_tool(interface, name, calls)


def time_admin(session: Session, owner: Owner, ids: RowIds) -> Iterator[Timing]:
    memories, truths = ids.take_ids("memory"), ids.take_ids("truth")
    time_page, owner_path = session.time_page, f"owners/owner/{owner.pk}"
    other_paths = OTHER_ADMIN_PATHS.format(owner=owner.pk, truth=truths[0], memory=memories[0]).split()
    topic_forms = [{"owner": owner.name, "topic": topic} for topic in TOPICS]
    seconds_by_feature = {
        "Profile": time_page("profile/"),
        "Insights": time_page(""),
        "Search memories": time_page("memories/memory/?q={}", TOPICS),
        "Search conversations": time_page("conversations/?q={}", TOPICS),
        "Forget a topic, listing": session.time_form("topic/", topic_forms),
        "Preview erasing a memory": time_page("memories/memory/{}/erase/", memories),
        "Preview erasing a truth with its memories": time_page(
            "truths/truth/{}/erase/?with_memories", truths
        ),
        "Preview forgetting a conversation": time_page(f"{owner_path}/forget/?id=c{{}}"),
        "Preview erasing the owner": time_page(f"{owner_path}/erase/"),
        f"The slowest of {len(other_paths)} other pages": max(map(time_page, other_paths)),
    }
    return ((feature, "admin", seconds) for feature, seconds in seconds_by_feature.items())


def time_writes(session: Session, ids: RowIds) -> Iterator[Timing]:
    for interface in ("REST", "MCP"):
        time_tool = partial(session.time_tool, interface)
        resolutions = [{"id": pk, "action": "accept"} for pk in ids.take_ids("conflict")]
        yield "`resolve_conflict`", interface, time_tool("resolve_conflict", resolutions)
        deleted_ids = ids.take_ids("memory")
        yield "`delete_memory`", interface, time_tool("delete_memory", [{"id": pk} for pk in deleted_ids])
        selections = [{"ids": ids.take_ids("memory")} for _ in range(REQUEST_COUNT)]
        yield f"`forget_topic`, deleting {REQUEST_COUNT}", interface, time_tool("forget_topic", selections)
    time_rest, truths = session.time_rest, ids.take_ids("truth")
    for feature, kind, row_ids in (
        ("memory", "memories", ids.take_ids("memory")),
        ("truth", "truths", truths),
    ):
        edits = (time_rest("PATCH", f"{kind}/{{}}", [pk], {"content": f"Has locker {pk}"}) for pk in row_ids)
        yield f"Edit a {feature}", "REST", statistics.median(edits)
    yield "Undo a truth's edit", "REST", time_rest("POST", "truths/{}/undo", truths)
    yield "Restore a memory", "REST", time_rest("POST", "memories/{}/restore", deleted_ids)
    yield "Erase a memory", "REST", time_rest("DELETE", "memories/{}", ids.take_ids("memory"))
    erase_path = "truths/{}?with_memories=true"
    yield "Erase a truth with its memories", "REST", time_rest("DELETE", erase_path, ids.take_ids("truth"))
    yield "Forget a conversation", "REST", time_rest("DELETE", "conversations/c{}", range(REQUEST_COUNT))


def build_chat(message_count: int) -> list[dict[str, str]]:
    return [{"role": "user", "content": message.text} for message in load_messages()[-message_count:]]


def time_capture(session: Session) -> Iterator[Timing]:
    events = [{"session_id": "hook", "hook_event_name": "UserPromptSubmit", "prompt": q} for q in QUERIES]
    yield "Store a prompt and recall", "hook", session.time_posts("/api/v1/hooks/claude-code", events)
    body = {"messages": build_chat(POSTED_MESSAGE_COUNT)}
    seconds = session.time_rest("POST", "conversations/posted{}/messages", range(REQUEST_COUNT), body)
    yield f"Post {POSTED_MESSAGE_COUNT} messages", "REST", seconds


def time_command(*arguments: str, expected_output: str = "") -> float:
    started_at = time.perf_counter()
    command = [sys.executable, MANAGE_PATH, *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=TIMEOUT_SECONDS)
    seconds = time.perf_counter() - started_at
    if expected_output.encode() not in result.stdout:
        raise SystemExit(f"{arguments[0]} did not print {expected_output!r}: {result.stdout[:500]!r}")
    return seconds


async def time_first_stdio_answer(owner: Owner) -> float:
    arguments, started_at = [MANAGE_PATH, "mcp", "--owner", owner.name], time.perf_counter()
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with mcp.Client(server) as client:
        assert not (await client.call_tool("get_profile", {})).is_error
        return time.perf_counter() - started_at


def time_idle_commands(owner: Owner) -> Iterator[Timing]:
    """Run these before any write, which would give the commands work to do."""
    seconds = time_command("distill_truths", expected_output="Nothing new")
    yield "`distill_truths`, with nothing new", "command", seconds
    yield "Start-up and `get_profile`", "MCP stdio", asyncio.run(time_first_stdio_answer(owner))
    yield "`export_memories`", "command", time_command("export_memories", "--owner", owner.name)


def time_write_commands(owner: Owner) -> Iterator[Timing]:
    chat_path, memories_path = Path(DATA_DIRECTORY, "chat.json"), Path(DATA_DIRECTORY, "memories.json")
    chat_path.write_text(json.dumps({"messages": build_chat(IMPORTED_ROW_COUNT)}))
    facts = [fact for fact, _ in load_examples()][:IMPORTED_ROW_COUNT]
    memories_path.write_text(json.dumps([{"content": fact} for fact in facts]))
    seconds = time_command("import_memories", str(chat_path), str(memories_path), "--owner", owner.name)
    yield f"`import_memories`, {IMPORTED_ROW_COUNT:,} memories and as many messages", "command", seconds
    import_id = str(Import.objects.get(owner=owner).pk)
    yield "`undo_import`, the same", "command", time_command("undo_import", import_id, "--yes")
    yield "`erase_owner`", "command", time_command("erase_owner", owner.name, "--yes")


def time_requests(owner: Owner, port: int) -> Iterator[Timing]:
    session, ids = Session(owner, port), RowIds(owner)
    with session.client:
        yield from time_read_tools(session)
        yield from time_admin(session, owner, ids)
        yield from time_writes(session, ids)
        yield from time_capture(session)


def main() -> None:
    print("Creating the owners", file=sys.stderr)
    owners = [Owner.objects.filter(name=name).first() or populate_owner(name, *SIZES[name]) for name in SIZES]
    print("Measuring", file=sys.stderr)
    idle_timings = [list(time_idle_commands(owner)) for owner in owners]
    with run_iris() as server:
        request_timings = [list(time_requests(owner, server.port)) for owner in owners]
    small, large = (
        [*requests, *idle, *time_write_commands(owner)]
        for owner, requests, idle in zip(owners, request_timings, idle_timings, strict=True)
    )
    headings = (f"{memories:,} memories, {messages:,} messages" for memories, messages in SIZES.values())
    print(f"| Feature | Interface | {' | '.join(headings)} |\n|---|---|--:|--:|")
    rows: dict[str, list[tuple[str, float, float]]] = {}
    for (feature, interface, small_seconds), (*_, large_seconds) in zip(small, large, strict=True):
        rows.setdefault(feature, []).append((interface, small_seconds, large_seconds))
    for feature, timings in rows.items():
        interfaces, *columns = zip(*timings, strict=True)
        cells = ("; ".join(f"{1000 * seconds:,.0f}" for seconds in column) + " ms" for column in columns)
        print(f"| {feature} | {'; '.join(interfaces)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
