"""Time the admin's pages with some owners, then with ten times as many.

python -m benchmarks.admin [OWNERS]

It uses a temporary database, which takes about 2 GB at the default of 100 and then 1,000 owners.
"""

import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from typing import Any

MEMORY_COUNT, TRUTH_COUNT, RUN_COUNT = 1_000, 30, 30
REPEAT_COUNT = 15


def create_first_owner() -> None:
    """Uses random words and a constant vector, because no page's cost depends on their meaning."""
    from conflicts.models import Conflict
    from distillation.models import Run
    from memories.models import Access, Change, Memory, Statement
    from owners.models import Owner
    from truths.models import Revision, Truth, TruthAccess

    rng, owner = random.Random(1), Owner.objects.create(name="owner 0")

    def build_fields() -> dict[str, Any]:
        content = " ".join(f"word{rng.randrange(5000)}" for _ in range(9))
        row = {"owner": owner, "content": content, "digest": uuid.uuid4()}
        return row | {"embedding": [0.05] * 384, "pending": 0}

    memories = Memory.objects.bulk_create(Memory(**build_fields()) for _ in range(MEMORY_COUNT))
    truths = Truth.objects.bulk_create(
        Truth(**build_fields(), score=60, source="promoted") for _ in range(TRUTH_COUNT)
    )
    for index, memory in enumerate(memories):
        Statement.objects.create(memory=memory, conversation=f"c{index // 5}", stated_at=memory.stated_at)
    for memory in memories[::10]:
        Access.objects.bulk_create(
            Access(memory=memory, owner=owner, conversation=f"c{n}") for n in range(10)
        )
    for truth, memory in zip(truths, memories, strict=False):
        truth.evidence.add(memory)
        TruthAccess.objects.bulk_create(TruthAccess(truth=truth, conversation=f"c{n}") for n in range(20))
        Revision.objects.create(
            owner=owner, truth=truth, cause="promoted", after=truth.content, role="system"
        )
        Change.objects.create(owner=owner, memory=memory, kind="superseded")
    for truth, status in zip(truths, ["open", "accepted", "rejected"], strict=False):
        Conflict.objects.create(owner=owner, truth=truth, existing_content=truth.content, status=status)
    Run.objects.bulk_create(Run(owner=owner, trigger="nightly", judge_calls=3) for _ in range(RUN_COUNT))


def copy_first_owner(owner_count: int) -> None:
    """Copy the first owner's rows in SQL. A copied id takes its owner's prefix, which preserves id order."""
    from django.db import connection, transaction

    from conflicts.models import Conflict
    from distillation.models import Run
    from memories.models import Access, Change, Memory, Statement
    from owners.models import Owner
    from truths.models import Revision, Truth, TruthAccess

    first_id = Owner.objects.get(name="owner 0").pk
    indexes = range(Owner.objects.count(), owner_count)
    owners = [Owner(id=uuid.UUID(int=first_id.int + (n << 96)), name=f"owner {n}") for n in indexes]
    models: list[Any] = [Memory, Truth, Statement, Access, TruthAccess, Revision, Change, Conflict, Run]
    with transaction.atomic(), connection.cursor() as cursor:
        Owner.objects.bulk_create(owners)
        for model in [*models, Truth.evidence.through]:
            fields = [field for field in model._meta.concrete_fields if not field.db_returning]
            uuid_columns = [field.column for field in fields if field.db_type(connection) == "uuid"]
            values = [
                f'(left(new::text, 8) || right(row."{field.column}"::text, 28))::uuid'
                if field.column in uuid_columns
                else f'row."{field.column}"'
                for field in fields
            ]
            cursor.execute(
                f"INSERT INTO {model._meta.db_table} ({', '.join(field.column for field in fields)}) "
                f"SELECT {', '.join(values)} FROM unnest(%s) AS new, {model._meta.db_table} AS row "
                f"WHERE left(row.{uuid_columns[0]}::text, 8) = %s",
                [[owner.pk for owner in owners], str(first_id)[:8]],
            )
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def get_page_paths() -> dict[str, str]:
    from owners.models import Owner

    owner = Owner.objects.get(name="owner 0")
    truth, memory = owner.truth_set.earliest("id").pk, owner.memory_set.earliest("id").pk
    return {
        "Insights": "",
        "Insights, counting everyone": "?everyone",
        "Truths": "truths/truth/",
        "Truths, disputed": "truths/truth/?disputed=yes",
        "A truth": f"truths/truth/{truth}/change/",
        "Erasing a truth, the preview": f"truths/truth/{truth}/erase/?with_memories",
        "Review": "review/",
        "Conflicts": "conflicts/conflict/",
        "Recent changes": "changes/",
        "Memories": "memories/memory/",
        "Memories, a search with no match": "memories/memory/?q=absent",
        "Memories, a filter with no match": "memories/memory/?status=superseded",
        "A memory": f"memories/memory/{memory}/change/",
        "Erasing a memory, the preview": f"memories/memory/{memory}/erase/",
        "Runs": "distillation/run/",
        "Owners": "owners/owner/",
        "An owner": f"owners/owner/{owner.pk}/change/",
        "API keys": "owners/apikey/",
    }


def measure_page(path: str, owner: str, databases: list[Any]) -> list[float]:
    """Return the median in milliseconds for each database. Requests alternate to equalize machine load."""
    from django.contrib.auth.models import User
    from django.db import connections
    from django.test import Client

    clients = [Client(SERVER_NAME="localhost") for _ in databases]
    for connections["default"], client in zip(databases, clients, strict=True):
        client.force_login(User.objects.get_or_create(username="bench", is_staff=True, is_superuser=True)[0])
        client.post("/admin/owners/owner/switch/", {"owner": owner})
    seconds: list[list[float]] = [[] for _ in databases]
    for _ in range(REPEAT_COUNT):
        for connections["default"], client, durations in zip(databases, clients, seconds, strict=True):
            start = time.perf_counter()
            assert client.get(f"/admin/{path}", follow=True).status_code == 200
            durations.append(time.perf_counter() - start)
    return [statistics.median(durations) * 1000 for durations in seconds]


def main(owner_count: int) -> None:
    import django
    from django.db import connections

    django.setup()
    create_first_owner()
    copy_first_owner(owner_count)
    large = connections["default"]
    with large.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE small TEMPLATE {large.settings_dict['NAME']}")
    small = large.copy()
    small.settings_dict["NAME"] = "small"
    copy_first_owner(owner_count * 10)
    print(
        f"| ms, from {owner_count:,} to {owner_count * 10:,} owners | All owners | One owner |\n|---|---|---|"
    )
    for page, path in get_page_paths().items():
        medians = [measure_page(path, owner, [small, large]) for owner in ("", "owner 0")]
        print(
            f"| {page} |",
            *(
                f"{small_ms:.0f} → {large_ms:.0f} ({large_ms / small_ms:.1f}x) |"
                for small_ms, large_ms in medians
            ),
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data_directory:
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(IRIS_DATA_DIR=data_directory, IRIS_ENV_FILE=os.devnull)
        os.environ["DJANGO_SETTINGS_MODULE"] = "iris_truths.settings"
        main(int(sys.argv[1]) if sys.argv[1:] else 100)
