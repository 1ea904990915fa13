"""Raw SQL for the queries of every request, where ORM compilation costs more than execution."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import QuerySet
from psycopg.types.string import BytesBinaryDumper

Parameters = Mapping[str, object]


class Binary(bytes):
    """A value in the binary form of the type that the statement casts it to."""


class BinaryDumper(BytesBinaryDumper):
    oid = 0  # the server infers the type


def get_cursor(database: BaseDatabaseWrapper, sql: str) -> psycopg.Cursor[Any]:
    """Cursors are cached per statement, because a new cursor repeats the adapter lookups."""
    if database.connection is None:
        database.ensure_connection()
    cursors: dict[str, psycopg.Cursor[Any]] = vars(database).setdefault("prepared_cursors", {})
    cursor = cursors.get(sql)
    if cursor is None or cursor.connection is not database.connection:
        cursor = cursors[sql] = psycopg.Cursor(database.connection)
        cursor.adapters.register_dumper(Binary, BinaryDumper)
    return cursor


def run_prepared(sql: str, parameters: Parameters) -> list[Any]:
    """Execute `sql` as a prepared statement with binary results, and return its rows."""
    cursor = get_cursor(database := connections["default"], sql)
    with database.wrap_database_errors:
        cursor.execute(sql, parameters, prepare=True, binary=True)
        return cursor.fetchall() if cursor.rownumber is not None else []


@contextmanager
def run_pipelined(sql: str, parameters: Parameters) -> Iterator[list[Any]]:
    """Execute `sql` concurrently with the block. The yielded list is filled when the block exits."""
    cursor = get_cursor(database := connections["default"], sql)
    rows: list[Any] = []
    with database.wrap_database_errors:
        with cursor.connection.pipeline():
            cursor.execute(sql, parameters, prepare=True, binary=True)
            yield rows
        rows += cursor.fetchall()


def as_sql(rows: QuerySet[Any, Any]) -> str:
    """Compile `rows` for use as a subquery, so that raw SQL can reuse QuerySet methods."""
    return str(connection.ops.compose_sql(*rows.query.sql_with_params()))  # type: ignore[attr-defined]


def format_uuid_array(ids: Sequence[bytes]) -> str:
    """Return a PostgreSQL array literal, which is faster than psycopg's adaptation of a list."""
    return "{" + ",".join([row_id.hex() for row_id in ids]) + "}"
