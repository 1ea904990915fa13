"""Backups in tests/released, made by release 0.1.0 (commit 466678e).

database-0.1 has the rows of export-0.1.jsonl, a recall, a run, an admin user and a key, but no queue schema.
queued-tasks-0.1 was taken with no worker running. It has a pending memory and message, a manual run, the
Celery tasks for them, and a nightly schedule that was edited in the admin.
"""

import gzip
import json
from pathlib import Path

from tests.installation import send_request, wait_until

RELEASED = Path(__file__).parents[2] / "released"
KEY = "iris_" + "0" * 48
ACCESS_FIELDS = {"accesses", "access_count", "last_accessed_at"}  # the recall added to these


def restore_released_backup(installation, filename, directory):
    backup = directory / "backup.sql"
    backup.write_bytes(gzip.decompress((RELEASED / filename).read_bytes()))
    installation.run_command("restore", backup, "--replace")


def test_released_database_keeps_its_rows_and_api_key(installation, tmp_path):
    restore_released_backup(installation, "database-0.1.sql.gz", tmp_path)

    exported = [json.loads(line) for line in installation.run_command("export_memories").splitlines()]
    for line in (RELEASED / "export-0.1.jsonl").read_text().splitlines()[1:]:
        expected = {name: value for name, value in json.loads(line).items() if name not in ACCESS_FIELDS}
        if expected["kind"] == "turn":  # export version 2 renamed this kind
            expected["kind"] = "message"
        assert any(expected.items() <= item.items() for item in exported), expected

    _, port = installation.serve("--web-only")
    recalled = send_request(port, "/api/v1/context", {"message": "Where do I live?"}, KEY)[1]
    assert {item["content"]: item["disputed"] for item in recalled["truths"]} == {
        "Is vegan": True,
        "Lives in Ghent": False,
    }
    assert installation.execute_sql("SELECT 1 FROM truths_truthaccess WHERE conversation = 'c8'")
    assert installation.execute_sql("SELECT username FROM auth_user") == [("admin",)]


def test_released_database_keeps_its_queued_tasks_and_edited_schedule(installation, tmp_path):
    def get_queued_tasks():
        return installation.execute_sql(
            "SELECT message #>> '{headers,task}' FROM (TABLE pgmq.q_fresh UNION ALL TABLE pgmq.q_bulk) AS q"
        )

    restore_released_backup(installation, "queued-tasks-0.1.sql.gz", tmp_path)
    installation.open_connection()
    assert set(get_queued_tasks()) == {("distillation.weigh_owner",), ("distillation.distil_owner",)}

    # The run is leased until 2100, so the sweep ignores it and only the queued task can finish it.
    installation.start("worker")
    finished_run_sql = (
        "SELECT error FROM distillation_run WHERE trigger = 'manual' AND finished_at IS NOT NULL"
    )
    assert wait_until(lambda: installation.execute_sql(finished_run_sql)) == [("",)]
    wait_until(lambda: not get_queued_tasks())
    assert installation.execute_sql("SELECT pending FROM memories_memory WHERE content = 'I keep bees'") == [
        (0,)
    ]
    assert installation.execute_sql("SELECT text, pending FROM memories_message") == [("I play the oboe.", 0)]

    installation.start("beat")
    wait_until(
        lambda: installation.execute_sql(
            "SELECT 1 FROM django_celery_beat_periodictask WHERE total_run_count > 0"
        )
    )
    schedule_sql = """
        SELECT enabled, hour, minute, timezone FROM django_celery_beat_periodictask
        JOIN django_celery_beat_crontabschedule AS crontab ON crontab.id = crontab_id
    """
    assert installation.execute_sql(schedule_sql) == [(True, "4", "30", "Europe/Lisbon")]
    assert installation.log.read_text() == ""
