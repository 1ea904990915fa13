"""SIGKILL at seeded points, on the real models. The suite runs one per target; `make faults` runs ten."""

import csv
import json
import os
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.installation import MANAGE, Installation, wait_until

KILL_POINTS = range(int(os.environ.get("FAULT_POINTS", 1)))
FAULT_INJECTOR = Path(__file__).with_name("fault_injector.py")
HISTORY_PATH = Path(__file__).parent / "data" / "year.tsv"
STATE_QUERIES = [
    "SELECT content, status, generation, verdict, pending FROM memories_memory WHERE owner_id = %s",
    """SELECT t.content, t.status, t.generation, t.pending, m.content FROM truths_truth t
       LEFT JOIN truths_truth_evidence e ON e.truth_id = t.id
       LEFT JOIN memories_memory m ON m.id = e.memory_id
       WHERE t.owner_id = %s""",
    "SELECT cause, before, after FROM truths_revision WHERE owner_id = %s",
    "SELECT existing_content, proposed_content, status, strength FROM conflicts_conflict WHERE owner_id = %s",
    "SELECT kind FROM memories_change WHERE owner_id = %s",
]
WRITER_SCRIPT = """
from memories.storage import MemoryInput, store_memory
from owners.changes import ensure_owner
owner = ensure_owner("writer")
for number in range(30):
    print(store_memory(owner, MemoryInput(f"Note {number} of round %d")).pk, flush=True)
"""
SCHEDULE_RUN_SCRIPT = """
from distillation.tasks import schedule_runs
from owners.changes import find_owner
schedule_runs([find_owner("%s").pk], "manual")
"""


def generate_history():
    """Yield three truths, then frequently accessed and recent memories that change them."""
    now = datetime.now(UTC)
    truth_stated_at = (now - timedelta(days=400)).isoformat()
    for content in ("Lives in Leeds", "Has a dog", "Does not drink alcohol"):
        pinned = "alcohol" in content
        yield {
            "kind": "truth",
            "content": content,
            "source": "promoted",
            "pinned": pinned,
            "stated_at": truth_stated_at,
        }
    for line in csv.DictReader(HISTORY_PATH.read_text(encoding="utf-8").splitlines(), delimiter="\t"):
        if int(line["uses"]) > 2 or int(line["days_ago"]) < 100 or "Ethiopian" in line["content"]:
            stated_at = now - timedelta(days=int(line["days_ago"]), hours=12)
            yield {
                "content": line["content"],
                "stated_at": stated_at.isoformat(),
                "access_count": int(line["uses"]),
            }


class FaultInstallation(Installation):
    def __init__(self, directory):
        super().__init__(directory / "data")
        self.history_file = directory / "history.jsonl"
        self.history_file.write_text("".join(json.dumps(line) + "\n" for line in generate_history()))
        self.env["PYTHONPATH"] = str(MANAGE.parent)
        self.open_connection()
        self.run_command("migrate")
        self.statement_counts = {
            "import": self.count_statements("import_memories", self.history_file, "--owner", "baseline")
        }
        self.statement_counts["distill"] = self.count_statements("distill_truths", "--owner", "baseline")
        self.expected_state = self.dump_state("baseline")

    def run_with_fault(self, target, kill_at_statement, *arguments):
        command = [sys.executable, FAULT_INJECTOR, target, str(kill_at_statement), *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=180)

    def count_statements(self, *arguments):
        result = self.run_with_fault("self", 0, *arguments)
        assert result.returncode == 0, result.stderr
        return int((self.data_dir / "statements").read_text())

    def choose_kill_point(self, phase, seed):
        return random.Random(seed).randrange(1, self.statement_counts[phase])

    def dump_state(self, owner_name):
        owner = self.execute_sql("SELECT id FROM owners_owner WHERE name = %s", owner_name) or [[None]]
        return [sorted(self.execute_sql(query, owner[0][0]), key=str) for query in STATE_QUERIES]

    def import_history(self, owner_name):
        self.run_command("import_memories", self.history_file, "--owner", owner_name)

    def distill_and_dump(self, owner_name):
        self.run_command("distill_truths", "--owner", owner_name)
        return self.dump_state(owner_name)


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    installation = FaultInstallation(tmp_path_factory.mktemp("faults"))
    causes = {cause for cause, _, _ in installation.expected_state[2]}
    assert {"promoted", "refined", "replaced"} <= causes and installation.expected_state[3]
    yield installation
    installation.close()


@pytest.mark.parametrize("point", KILL_POINTS)
def test_killing_an_import(installation, point):
    owner_name = f"import {point}"
    result = installation.run_with_fault(
        "self",
        installation.choose_kill_point("import", owner_name),
        "import_memories",
        installation.history_file,
        "--owner",
        owner_name,
    )
    assert result.returncode == -9
    memories, truths, *_ = installation.dump_state(owner_name)
    assert len(truths) == (3 if memories else 0)
    installation.import_history(owner_name)
    assert installation.distill_and_dump(owner_name) == installation.expected_state


@pytest.mark.parametrize("point", KILL_POINTS)
def test_killing_the_command(installation, point):
    installation.import_history(owner_name := f"command {point}")
    assert (
        installation.run_with_fault(
            "self",
            installation.choose_kill_point("distill", owner_name),
            "distill_truths",
            "--owner",
            owner_name,
        ).returncode
        == -9
    )
    assert installation.distill_and_dump(owner_name) == installation.expected_state


@pytest.mark.parametrize("point", KILL_POINTS)
def test_killing_a_worker(installation, point):
    installation.import_history(owner_name := f"worker {point}")
    installation.run_shell(SCHEDULE_RUN_SCRIPT % owner_name)
    assert (
        installation.run_with_fault(
            "self", installation.choose_kill_point("distill", owner_name), "worker"
        ).returncode
        == -9
    )
    installation.execute_sql(
        "UPDATE distillation_run SET due_at = now() WHERE due_at IS NOT NULL"
    )  # expire the lease
    worker = installation.start("worker")
    wait_until(
        lambda: not installation.execute_sql("SELECT 1 FROM distillation_run WHERE due_at IS NOT NULL"),
        timeout=120,
    )
    worker.terminate()
    worker.wait()
    assert installation.dump_state(owner_name) == installation.expected_state


@pytest.mark.parametrize("point", KILL_POINTS)
def test_killing_postgresql(installation, point):
    installation.import_history(owner_name := f"postgres {point}")
    installation.run_with_fault(
        "postgres",
        installation.choose_kill_point("distill", owner_name),
        "distill_truths",
        "--owner",
        owner_name,
    )
    writer = installation.run_with_fault(
        "postgres", random.Random(owner_name).randrange(20, 120), "shell", "-v0", "-c", WRITER_SCRIPT % point
    )
    assert installation.distill_and_dump(owner_name) == installation.expected_state
    acknowledged = set(writer.stdout.split())
    assert acknowledged
    assert acknowledged <= {pk for (pk,) in installation.execute_sql("SELECT id::text FROM memories_memory")}
