"""Inserts a memory with a new digest, the most common write, in one SQL statement.

Equivalent to `lock_owner`, `record_receipts` and `save_memories`, in a sixth of their round trips.
"""

from functools import cache

from django.db import connection
from django.db.models import Model
from pgvector import HalfVector

from memories.models import Memory, Statement
from owners.models import Receipt
from owners.sql import Binary, run_prepared


@cache
def get_columns(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.fields if field is not model._meta.auto_field]


def build_insert_sql(model: type[Model]) -> str:
    columns, table = get_columns(model), model._meta.db_table
    db_types = {field.attname: field.cast_db_type(connection) for field in model._meta.fields}
    values = ", ".join(
        f"%({table}.{column})s::{str(db_types[column]).partition('(')[0]}" for column in columns
    )
    return f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values}"


@cache
def build_store_sql(with_receipt: bool) -> str:
    """`NOT EXISTS` misses a row committed during the wait for the lock; the unique index catches it."""
    owner_id, fingerprint = "%(memories_memory.owner_id)s", "%(owners_receipt.fingerprint)s"
    digest = "%(memories_memory.digest)s"
    receipt_query = f"SELECT FROM owners_receipt WHERE owner_id = {owner_id} AND fingerprint = {fingerprint}"
    memory_insert, receipt_insert = build_insert_sql(Memory), build_insert_sql(Receipt)
    return f"""
        WITH locked AS (
            UPDATE owners_owner SET version = version + 1 WHERE id = {owner_id}
            AND NOT EXISTS (SELECT FROM memories_memory WHERE owner_id = {owner_id} AND digest = {digest})
            {f"AND NOT EXISTS ({receipt_query})" if with_receipt else ""}
            RETURNING id
        ), stored AS ({memory_insert} FROM locked ON CONFLICT DO NOTHING RETURNING id)
        {f", receipt AS ({receipt_insert} FROM stored ON CONFLICT DO NOTHING)" if with_receipt else ""}
        {build_insert_sql(Statement)} FROM stored RETURNING id
    """


def store_if_new(memory: Memory, statement: Statement, receipt: Receipt | None) -> bool:
    """Return False, storing nothing, if the digest or receipt exists or the owner was erased."""
    values = {
        f"{row._meta.db_table}.{column}": getattr(row, column)
        for row in (memory, statement, receipt)
        if row
        for column in get_columns(type(row))
    }
    values["memories_memory.embedding"] = Binary(HalfVector(memory.embedding).to_binary())
    if is_stored := bool(run_prepared(build_store_sql(receipt is not None), values)):
        memory._state.adding, memory._state.db = False, "default"
    return is_stored
