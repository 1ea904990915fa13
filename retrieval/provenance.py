"""What has become of the memories that a message gave. It is read per request, so no index goes stale."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Q

from memories.models import CHALLENGES_A_TRUTH, Memory, build_memory_exists
from owners.sql import as_sql, format_uuid_array, run_pipelined, run_prepared
from truths.models import Truth

EVIDENCE_SQL = "SELECT memory_id FROM truths_truth_evidence WHERE truth_id = ANY(%(ids)s::uuid[])"


@dataclass(frozen=True)
class Provenance:
    """A quote from a message, and its memory after any merges."""

    quote: str
    memory_id: uuid.UUID
    is_current: bool
    truth_ids: list[uuid.UUID]
    sure_category: str
    expires_at: datetime | None


@cache
def build_provenance_sql() -> str:
    # An edit, or the removal of the truth that it gave, shows that the quote is wrong or unwanted.
    is_current = (
        Q(status=Memory.Status.ACTIVE, edited_at=None)
        & ~Q(verdict=Memory.Verdict.DISMISSED)
        & ~Q(build_memory_exists(CHALLENGES_A_TRUTH))
    )
    truth_ids = Truth.evidence.through.objects.filter(memory=OuterRef("pk")).values("truth")
    memories = Memory.objects.with_sure_category().annotate(
        is_current=is_current, truth_ids=ArraySubquery(truth_ids)
    )
    columns = ("id", "is_current", "truth_ids", "sure_category", "expires_at")
    memories_sql = as_sql(memories.filter(merged_into=None).values(*columns))
    # The subquery hides the array's length, or PostgreSQL would plan the statement again for each call.
    return f"""
        WITH RECURSIVE chain AS (
            SELECT source_id, quote, memory_id FROM memories_statement
            WHERE source_id = ANY((SELECT %(ids)s::uuid[])::uuid[])
            UNION ALL
            SELECT source_id, quote, (SELECT merged_into_id FROM memories_memory WHERE id = memory_id)
            FROM chain WHERE memory_id IS NOT NULL
        )
        SELECT source_id, quote, memory_id, is_current, truth_ids, sure_category, expires_at
        FROM chain, LATERAL (
            SELECT * FROM ({memories_sql}) AS memories WHERE id = memory_id LIMIT 1
        ) AS memory
    """


@contextmanager
def load_provenance(links_by_message: Mapping[uuid.UUID, list[Provenance]]) -> Iterator[None]:
    """Query the database while the block runs, then append to each message's list."""
    if not links_by_message:
        yield
        return
    ids = format_uuid_array([message_id.bytes for message_id in links_by_message])
    with run_pipelined(build_provenance_sql(), {"ids": ids}) as rows:
        yield
    for message_id, *fields in rows:
        links_by_message[message_id].append(Provenance(*fields))


def load_evidence_ids(truth_ids: Sequence[uuid.UUID]) -> set[uuid.UUID]:
    ids = format_uuid_array([truth_id.bytes for truth_id in truth_ids])
    return {memory_id for (memory_id,) in run_prepared(EVIDENCE_SQL, {"ids": ids})}
