"""Populates the stores: Iris Truths by import, and the peers with the same rows and vectors in SQL."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any
from urllib.parse import urlencode

from django.db import OperationalError, connection
from django.utils import timezone
from tqdm import tqdm

from benchmarks.peers.workload import Workload
from benchmarks.public import Turn
from importexport.importing import import_files
from inference.embedder import Vectors, load_embedder
from memories import index_cache
from memories.indexing import get_embedder_id
from memories.models import Memory, Message, Statement
from memories.passages import find_sentence_spans
from owners.changes import find_owner, lock_owner
from owners.connections import get_connection_parameters
from owners.models import Owner
from retrieval.recall import update_snapshots
from truths.accesses import flush_accesses
from truths.models import Truth

MEMORY_COUNT, MESSAGE_COUNT, TRUTH_COUNT = 1_000, 1_000, 30
SIZED_OWNERS = {"medium": 2_000, "large": 20_000}  # by their number of memories
DEFAULT_DATABASE = connection.settings_dict["NAME"]
LARGE_DATABASE = f"{DEFAULT_DATABASE}_large"  # the database with ten times the owners

FROM_IRIS_MEMORIES = (
    "FROM memories_memory AS m JOIN owners_owner AS o ON o.id = owner_id WHERE name LIKE 'owner%'"
)
PEER_INSERTS = {
    "mem0": f"""
        INSERT INTO mem0 (id, vector, payload)
        SELECT m.id, embedding::vector, jsonb_build_object(
            'data', content, 'text_lemmatized', content, 'hash', md5(content), 'user_id', name,
            'role', 'user', 'created_at', stated_at, 'updated_at', stated_at) {FROM_IRIS_MEMORIES}
    """,
    "store_vectors": f"""
        INSERT INTO store (prefix, key, value)
        SELECT name, m.id, jsonb_build_object('content', content) {FROM_IRIS_MEMORIES};
        INSERT INTO store_vectors (prefix, key, field_name, embedding)
        SELECT name, m.id, 'content', embedding::vector {FROM_IRIS_MEMORIES}
    """,
}


def execute_sql(statement: str, *parameters: object) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return list(cursor.fetchall()) if cursor.description else []


def get_database_url(database: str = "") -> str:
    parameters = get_connection_parameters()
    query_string = urlencode(
        {name: parameters[name] for name in ("host", "port", "user", "password") if name in parameters}
    )
    return f"postgresql:///{database or parameters['dbname']}?{query_string}"


def require_vector_index() -> None:
    """The peers need pgvector's operators and index. Iris Truths uses only its column type."""
    try:
        execute_sql(
            "CREATE TEMP TABLE probe (v vector(1)); CREATE INDEX ON probe USING hnsw (v vector_cosine_ops)"
        )
    except OperationalError:
        raise SystemExit(
            "The peers need pgvector's index, and the embedded build of it needs a processor with AVX-512. "
            "Set IRIS_BENCHMARK_DATABASE to the URL of an empty database on PostgreSQL 18 with pgvector."
        ) from None


def get_owner_names(owner_count: int) -> list[str]:
    return [f"owner{index:06}" for index in range(owner_count)]


def to_jsonl_file(records: Iterable[dict[str, str]]) -> io.BytesIO:
    return io.BytesIO("\n".join(map(json.dumps, records)).encode())


def populate_iris(workload: Workload, owner_count: int) -> None:
    existing = set(Owner.objects.values_list("name", flat=True))
    memory_counts = dict.fromkeys(get_owner_names(owner_count), MEMORY_COUNT) | SIZED_OWNERS
    embed_message = cache(lambda text: load_embedder()([text])[0])  # most turns name nobody, so they recur
    for name in tqdm([name for name in memory_counts if name not in existing], "Importing"):
        memories = workload.generate_memories(name, memory_counts[name])
        import_records([*memories, *workload.generate_truths(name, TRUTH_COUNT)], name)
        insert_read_messages(find_owner(name), workload.generate_turns(name, MESSAGE_COUNT), embed_message)
    reset_pending_work()


def import_records(records: Iterable[dict[str, str]], owner_name: str) -> None:
    import_files([to_jsonl_file(records)], owner_name)


def insert_read_messages(owner: Owner, turns: Sequence[Turn], embed: Callable[[str], Vectors]) -> None:
    """Store `turns` as a distillation leaves them: the longest sentence is the quote of each observation."""
    memory_ids = dict(Memory.objects.filter(owner=owner).values_list("content", "pk"))
    messages, statements = [], []
    for position, turn in enumerate(turns):
        quote = max((turn.text[start:end] for start, end in find_sentence_spans(turn.text)), key=len)
        sourced_ids = [memory_ids[text] for text in turn.observations if text in memory_ids]
        fields = {
            "conversation": str(turn.stated_at),
            "stated_at": turn.stated_at + timedelta(seconds=position),
        }
        message = Message(
            owner=owner,
            text=turn.text,
            prompted_by=turn.prompted_by,
            quotes=[quote] if sourced_ids else [],
            read_at=timezone.now(),
            pending=0,
            embedding=embed(turn.text),
            embedded_with=get_embedder_id(),
            **fields,
        )
        messages.append(message)
        statements += [Statement(memory_id=pk, source=message, quote=quote, **fields) for pk in sourced_ids]
    with lock_owner(owner.pk):
        Message.objects.bulk_create(messages)
        Statement.objects.bulk_create(statements, ignore_conflicts=True)


def reset_pending_work() -> None:
    """Simulate a finished distillation: clear pending work and save the index snapshots."""
    for model in (Memory, Truth, Message):
        model.objects.filter(pending__gt=0).update(pending=0, due_at=None)
    flush_accesses()
    for owner_id in Owner.objects.values_list("pk", flat=True):
        update_snapshots(owner_id)
    execute_sql("VACUUM ANALYZE")
    execute_sql("CHECKPOINT")


def populate_peers() -> None:
    """The peers' tables must exist. Their vector indexes are dropped for the insert, then recreated."""
    for table, insert_sql in PEER_INSERTS.items():
        if execute_sql(f"SELECT count(*) FROM {table}")[0][0] < MEMORY_COUNT:
            print(f"Filling {table}", flush=True)
            [(index_name, definition)] = execute_sql(
                "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = %s AND indexdef ~ 'hnsw'", table
            )
            execute_sql(
                f"SET maintenance_work_mem = '1GB'; DROP INDEX {index_name}; {insert_sql}; {definition}"
            )
            execute_sql("VACUUM ANALYZE")


@contextmanager
def use_database(database: str) -> Iterator[None]:
    try:
        connection.close()
        connection.settings_dict["NAME"] = database
        yield
    finally:
        connection.close()
        connection.settings_dict["NAME"] = DEFAULT_DATABASE
        index_cache.cache.clear()


def populate_large_database(owner_count: int) -> None:
    """Copy the database and add nine copies of each owner. It must have no other connections."""
    if not execute_sql("SELECT 1 FROM pg_database WHERE datname = %s", LARGE_DATABASE):
        execute_sql(f"CREATE DATABASE {LARGE_DATABASE} TEMPLATE {DEFAULT_DATABASE}")
    with use_database(LARGE_DATABASE):
        existing = dict(Owner.objects.values_list("name", "pk"))
        owner_names = get_owner_names(10 * owner_count)
        for index, name in enumerate(tqdm(owner_names, "Copying owners")):
            if name not in existing:
                copy = Owner.objects.create(name=name)
                for model in (Memory, Truth, Message):
                    columns = ", ".join(
                        field.column for field in model._meta.fields if field.name not in ("id", "owner")
                    )
                    execute_sql(
                        f"INSERT INTO {model._meta.db_table} (id, owner_id, {columns}) SELECT uuidv7(), %s, "
                        f"{columns} FROM {model._meta.db_table} WHERE owner_id = %s ORDER BY id",
                        copy.pk,
                        existing[owner_names[index % owner_count]],
                    )
        reset_pending_work()
