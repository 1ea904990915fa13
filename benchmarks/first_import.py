"""Time one owner's first import, from a ChatGPT export to a finished profile.

    python -m benchmarks.first_import --data DIRECTORY [--messages 2000] [--workers N] [--seed 1]

It runs `import_memories`, and then `distill_truths`, or with --workers the run that the admin requests.
DIRECTORY holds locomo/conversations.json, longmemeval/knowledge_update.jsonl and prefeval/pairs.jsonl (see
docs/recall.md), and optionally histories/*.json and sentences/labelled.tsv. When their messages are used up,
they are reused with a fifth of each sentence's words replaced.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from django.db import connection

import benchmarks.temporary_database  # noqa: F401
from benchmarks.chat_export import build_export, sample_conversations
from conflicts.models import Conflict
from distillation.tasks import request_manual_run
from memories.models import Memory, Message
from owners.changes import find_owner
from truths.models import Truth

OWNER_NAME = "sam"
POLL_SECONDS = 0.5


def start_command(*arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen([sys.executable, "-m", "iris_truths", *arguments], stdout=subprocess.DEVNULL)


def get_cpu_seconds(root: psutil.Process) -> float:
    """Return the CPU time of `root` and its descendants, including those that have exited."""
    seconds = 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def find_database_server() -> psutil.Process:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return psutil.Process(cursor.fetchone()[0]).parent()


class Monitor:
    def __init__(self) -> None:
        self.started_at = time.monotonic()
        self.first_truth_seconds: float | None = None
        self.peak_bytes = 0

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.started_at

    def wait_until(self, is_finished: Callable[[], bool], processes: list[subprocess.Popen[bytes]]) -> None:
        while not is_finished():
            for process in processes:
                if process.poll():
                    sys.exit(f"{process.args!r} exited with status {process.returncode}.")
                with suppress(psutil.NoSuchProcess):
                    self.peak_bytes = max(self.peak_bytes, psutil.Process(process.pid).memory_info().rss)
            time.sleep(POLL_SECONDS)
            if self.first_truth_seconds is None and Truth.objects.exists():
                self.first_truth_seconds = self.elapsed_seconds

    def run_command(self, *arguments: str) -> None:
        process = start_command(*arguments)
        self.wait_until(lambda: process.poll() == 0, [process])

    def run_workers(self, worker_count: int) -> None:
        owner = find_owner(OWNER_NAME)
        request_manual_run(owner)
        workers = [start_command("worker") for _ in range(worker_count)]
        try:
            self.wait_until(lambda: not owner.runs.filter(due_at__isnull=False).exists(), workers)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--messages", type=int, default=2000, help="the number of user messages")
    parser.add_argument("--workers", type=int, default=0, help="distil with this many Celery workers")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    conversations, original_count = sample_conversations(options.data, options.messages, options.seed)
    texts = [turn.text for conversation in conversations for turn in conversation]
    print(
        f"{len(texts):,} messages in {len(conversations):,} conversations: {original_count:,} unchanged, "
        f"{len(texts) - original_count:,} reused with words replaced, {len(set(texts)):,} distinct",
        flush=True,
    )

    server = find_database_server()
    initial_server_seconds, initial_times = get_cpu_seconds(server), psutil.Process().cpu_times()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(build_export(conversations), file)
        file.flush()
        monitor = Monitor()
        monitor.run_command("import_memories", file.name, "--owner", OWNER_NAME)
    print(f"searchable after {monitor.elapsed_seconds:.0f} s", flush=True)
    if options.workers:
        monitor.run_workers(options.workers)
    else:
        monitor.run_command("distill_truths")

    seconds, server_seconds = monitor.elapsed_seconds, get_cpu_seconds(server) - initial_server_seconds
    cpu_seconds = sum(psutil.Process().cpu_times()[2:4]) - sum(initial_times[2:4]) + server_seconds
    if monitor.first_truth_seconds is not None:
        print(f"first truth after {monitor.first_truth_seconds:.0f} s")
    print(f"finished after {seconds:.0f} s")
    print(
        f"CPU time {cpu_seconds:.0f} s ({server_seconds:.0f} s in PostgreSQL): "
        f"{1000 * cpu_seconds / len(texts):.0f} ms a message, {cpu_seconds / seconds:.2f} cores"
    )
    print(f"peak memory of a process {monitor.peak_bytes / 1e6:.0f} MB")
    print(
        f"{Message.objects.count():,} messages, {Memory.objects.count():,} memories "
        f"({Memory.objects.active().count():,} active), {Truth.objects.active().count():,} truths, "
        f"{Conflict.objects.open().count():,} open conflicts, "
        f"{sum(model.objects.pending_for('local').count() for model in (Message, Memory)):,} rows pending"
    )


if __name__ == "__main__":
    main()
