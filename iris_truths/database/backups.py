"""Backup and restore of the embedded database as plain SQL, which `psql` can also load."""

import os
import subprocess
import tempfile
from pathlib import Path

from django.db import connection

from iris_truths.database import is_embedded
from iris_truths.database.base import get_server, migrate
from iris_truths.database.embedded import BIN_DIR, DATABASE, USER
from owners.errors import InvalidRequestError

TRANSACTION_TIMEOUT_LINE = b"SET transaction_timeout = 0;\n"
DUMP_END_MARKER = b"-- PostgreSQL database dump complete"
RESET_SCHEMA_SQL = "DROP SCHEMA public, pgmq CASCADE; CREATE SCHEMA public"


def build_client_command(program: str, *arguments: str | Path) -> list[str | Path]:
    if not is_embedded():
        raise InvalidRequestError(
            "This command requires the embedded database. With DATABASE_URL, use pg_dump and psql."
        )
    connection.ensure_connection()
    connection_flags = [
        f"--host={get_server().socket_dir}",
        "--port=5432",
        f"--username={USER}",
        f"--dbname={DATABASE}",
    ]
    return [BIN_DIR / program, *connection_flags, *arguments]


def create_backup(path: Path) -> None:
    """Write a consistent snapshot to `path` atomically. The service can keep running."""
    command = build_client_command("pg_dump", "--no-owner", "--no-privileges", "--no-comments")
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        temporary_path = Path(directory, "backup.sql")
        temporary_path.touch(0o600)
        with temporary_path.open("wb") as file, subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            file.writelines(line for line in process.stdout or () if line != TRANSACTION_TIMEOUT_LINE)
            file.flush()
            os.fsync(file.fileno())
        if process.returncode:
            raise InvalidRequestError(
                f"pg_dump exited with status {process.returncode}; {path} was not written."
            )
        temporary_path.replace(path)


def restore_backup(path: Path) -> None:
    """Replace the database with the dump at `path` in one transaction, then migrate it."""
    command = build_client_command(
        "psql", "-Xq", "--single-transaction", "--set=ON_ERROR_STOP=1", "-c", RESET_SCHEMA_SQL, "-f", path
    )
    with path.open("rb") as file:  # psql would commit a truncated dump
        file.seek(max(path.stat().st_size - 500, 0))
        if DUMP_END_MARKER not in file.read():
            raise InvalidRequestError(f"{path} is not a complete backup. Nothing was changed.")
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
        if cursor.rowcount:  # other processes would keep stale search indexes
            raise InvalidRequestError("The database is in use. Stop `serve` and any MCP client first.")
    get_server().migration_record_path.unlink()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        cause = next((line for line in result.stderr.splitlines() if "error" in line.lower()), "")
        raise InvalidRequestError(f"{path} could not be loaded. Nothing was changed. {cause}")
    migrate.cache_clear()
    migrate()
