"""Measurements of Iris Truths against itself: other interfaces, more data, and background work."""

import itertools
import json
import os
import subprocess
import sys
import time
import uuid
from dataclasses import replace
from pathlib import Path

from django.db.models import F
from django.db.models.functions import Now

from benchmarks.peers import servers, stores
from benchmarks.peers.client import Request, Sample, Target, measure_targets
from benchmarks.peers.harness import Harness, print_sample
from distillation.runs import serialize_promotion_settings
from distillation.tasks import request_manual_run
from memories.conversations import ChatMessage, store_messages
from memories.models import Message
from owners.changes import find_owner
from owners.keys import create_key
from owners.models import Owner

IMPORTED_MESSAGE_COUNT = 1_000
IDLE_RUN_SCRIPT = """
import sys
from django.core.management import call_command
from django.db import connection
connection.force_debug_cursor = True
call_command("distill_truths", "--json")
print(len(connection.queries), "queries;", "a" if "onnxruntime" in sys.modules else "no", "model loaded")
"""


def print_ratios(samples: dict[str, Sample]) -> None:
    """Compare each sample with the first."""
    reference = next(iter(samples.values()))
    for name, sample in samples.items():
        ratios = f"{sample.median / reference.median:.2f}x the time, p95 {sample.p95 / reference.p95:.2f}x"
        print_sample(name, sample, "" if sample is reference else ratios)


def measure_interfaces(harness: Harness) -> None:
    """The hook stores each prompt, so the changes are undone afterwards."""
    context = harness.build_recall_target(harness.iris, harness.owners, "interfaces")

    def build_mcp_request() -> Request:
        _, arguments, headers = context.build_request()
        parameters = {"name": "get_context", "arguments": arguments}
        return "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}, headers

    def build_hook_request() -> Request:
        _, arguments, headers = context.build_request()
        body = {"prompt": arguments["message"], "session_id": arguments["conversation_id"]}
        return "/api/v1/hooks/claude-code", body | {"hook_event_name": "UserPromptSubmit"}, headers

    targets = {
        "/context": context,
        "/mcp": replace(context, build_request=build_mcp_request),
        "hook": replace(context, build_request=build_hook_request),
    }
    measure_targets(targets, 400, 8)
    # In alternating rounds, the hook's writes would slow the other two, which flatters it.
    print_ratios(
        measure_targets({name: targets[name] for name in ("/context", "/mcp")}, harness.call_count // 2)
    )
    print_ratios(
        {
            name: measure_targets({name: targets[name]}, harness.call_count // 2)[name]
            for name in ("/context", "hook")
        }
    )
    Message.objects.filter(read_at=None).delete()
    stores.reset_pending_work()


def measure_after_write(harness: Harness) -> None:
    def build_target(owner: str) -> Target:
        texts = iter(harness.generate_texts(harness.call_count))

        def build_write_request() -> Request:
            body = {"content": f"{next(texts)} ({uuid.uuid4().hex[:4]})"}
            return "/api/v1/tools/store_memory", body, harness.build_headers(owner)

        target = harness.build_recall_target(harness.iris, [owner], "after write")
        return replace(target, build_setup_request=build_write_request)

    targets = {f"{count:,} memories": build_target(name) for name, count in stores.SIZED_OWNERS.items()}
    measure_targets(targets, 16, 4)
    print_ratios(measure_targets(targets, harness.call_count // 8))
    stores.reset_pending_work()


def measure_load(harness: Harness) -> None:
    """Recall for the owner whose import the workers are distilling, and for the other owners."""
    name = f"importer {uuid.uuid4().hex}"
    stores.import_records(harness.workload.generate_memories(name, stores.MEMORY_COUNT), name)
    stores.reset_pending_work()
    owner, turns = find_owner(name), harness.workload.generate_turns(name, IMPORTED_MESSAGE_COUNT)
    with servers.run_iris(with_workers=True) as server:
        targets = {
            "importing owner": harness.build_recall_target(server, [name], "load"),
            "other owners": harness.build_recall_target(server, harness.owners, "load"),
        }
        measure_targets(targets, 1_600, 8)
        idle = measure_targets(targets, harness.call_count // 2)
        for stated_at, group in itertools.groupby(turns, lambda turn: turn.stated_at):
            messages = [ChatMessage(role="user", content=turn.text, created_at=stated_at) for turn in group]
            store_messages(owner, str(stated_at), messages)
        request_manual_run(owner)
        while not Message.objects.filter(owner=owner, pending=0).exists():
            time.sleep(0.5)
        busy = measure_targets(targets, 2 * harness.call_count)
        if not owner.runs.filter(due_at__isnull=False).exists():
            print("  The distillation ended before the measurement did. Use fewer --calls.")
    for label in targets:
        print_ratios({f"{label}, idle": idle[label], "distilling": busy[label]})
    stores.reset_pending_work()
    owner.runs.all().delete()


def measure_growth(harness: Harness) -> None:
    with stores.use_database(stores.LARGE_DATABASE):
        key = create_key(None)[1]
    with servers.run_iris(stores.LARGE_DATABASE) as large_server:
        targets = {
            "owners": harness.build_recall_target(harness.iris, harness.owners, "growth"),
            "10x owners": harness.build_recall_target(
                large_server, stores.get_owner_names(10 * len(harness.owners)), "growth", key
            ),
            "memories": harness.build_recall_target(harness.iris, ["medium"], "growth"),
            "10x memories": harness.build_recall_target(harness.iris, ["large"], "growth"),
        }
        measure_targets(targets, 800, 8)
        samples = measure_targets(targets, harness.call_count)
        for name, sample in samples.items():
            ratio = sample.median / samples[name.removeprefix("10x ")].median
            print_sample(name, sample, f"{ratio:.2f}x the time" if name.startswith("10x") else "")
        print(f"  largest web process with 10x owners: {large_server.get_max_rss_megabytes():.0f} MB")


def measure_night(harness: Harness) -> None:
    for label, database in (("owners", stores.DEFAULT_DATABASE), ("10x owners", stores.LARGE_DATABASE)):
        with stores.use_database(database):
            stores.reset_pending_work()
            Owner.objects.update(
                distilled_at=Now(),
                distilled_version=F("version"),
                distilled_rules=serialize_promotion_settings(),
            )
        command = [sys.executable, "manage.py", "shell", "--no-imports", "-c", IDLE_RUN_SCRIPT]
        env = os.environ | {"DATABASE_URL": stores.get_database_url(database)}
        counts, cost = subprocess.check_output(
            command, cwd=servers.PROJECT_ROOT, env=env, text=True
        ).splitlines()
        print(f"  {label:13} {json.loads(counts)['judge_calls']} judge calls; {cost}")


def measure_footprint(harness: Harness) -> None:
    started = time.perf_counter()
    with servers.run_iris() as server:
        measure_targets({"first": harness.build_recall_target(server, harness.owners, "first")}, 1)
        print(f"  first answer {time.perf_counter() - started:.1f} s after `serve`")
        measure_targets(
            {"busy": harness.build_recall_target(server, harness.owners, "busy")}, harness.call_count, 16
        )
        print(f"  largest web process: {server.get_max_rss_megabytes():.0f} MB")
    size = sum(path.lstat().st_size for path in Path(sys.prefix).rglob("*") if not path.is_dir())
    print(f"  this Python environment: {size / 1e6:.0f} MB")
