"""Factories for memories, accesses and truths, and helpers that read them back."""

import json
from datetime import timedelta
from io import StringIO

from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from memories.models import Access
from memories.storage import MemoryInput, store_memory
from owners.changes import Actor, Role, lock_owner
from truths import changes
from truths.accesses import flush_accesses
from truths.models import Truth, TruthAccess

PERSON = Actor(Role.PERSON, "ada")


def get_past_time(days):
    return timezone.now() - timedelta(days=days)


def create_memory(owner, content, days_ago=None, conversation=None, **fields):
    stated_at = None if days_ago is None else get_past_time(days_ago)
    return store_memory(
        owner, MemoryInput(content, stated_at=stated_at, conversation_id=conversation, **fields)
    )


def create_accesses(memory, conversations, days_ago=0):
    Access.objects.bulk_create(
        Access(
            memory=memory,
            owner=memory.owner,
            conversation=f"use-{index}",
            accessed_at=get_past_time(days_ago),
        )
        for index in range(conversations)
    )
    return memory


def create_truth(owner, content, days_ago=100, evidence=None, **fields):
    """A promoted truth. With `evidence`, also creates a memory with that text."""
    memories = [create_memory(owner, evidence, days_ago, "origin")] if evidence else []
    with lock_owner(owner.pk):
        truth = changes.create_truth(
            owner.pk, content, changes.ChangeCause(evidence=memories), **{"source": "promoted", **fields}
        )
    if not evidence:
        Truth.objects.filter(pk=truth.pk).update(stated_at=get_past_time(days_ago))
    return refetch(truth)


def get_accessed_contents():
    """The text of each memory and truth that has been accessed, once for each access."""
    flush_accesses()
    memories = Access.objects.values_list("memory__content", flat=True)
    return sorted([*memories, *TruthAccess.objects.values_list("truth__content", flat=True)])


def refetch(row):
    return type(row).objects.get(pk=row.pk)


def run_distillation(*flags):
    """The counts that `distill_truths --json` prints, also when work failed."""
    stdout = StringIO()
    try:
        call_command("distill_truths", "--json", *flags, stdout=stdout)
    except CommandError:
        assert json.loads(stdout.getvalue())["failed"]
    return json.loads(stdout.getvalue())


def get_active_truths(owner):
    return sorted(Truth.objects.active().filter(owner=owner).values_list("content", flat=True))


def dump_tables():
    """Each table's rows as text."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information)'"
        )
        rows = {}
        for (table,) in cursor.fetchall():
            cursor.execute(f"SELECT row::text FROM {table} AS row ORDER BY 1")
            rows[table] = [text for (text,) in cursor.fetchall()]
    return rows


def find_tables_containing(text):
    return [
        table for table, rows in dump_tables().items() if any(text.lower() in row.lower() for row in rows)
    ]
