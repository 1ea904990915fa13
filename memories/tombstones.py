"""Tombstones: fingerprints of erased memories, which stop earlier messages from recreating them."""

import uuid
from collections.abc import Iterable, Set
from datetime import datetime

from django.utils import timezone

from memories.models import Memory
from owners.changes import record_tombstones
from owners.models import Owner


def compute_tombstone_fingerprint(owner: Owner, digest: uuid.UUID) -> uuid.UUID:
    return owner.compute_fingerprint("unwanted", digest.hex)


def record_memory_tombstones(owner: Owner, memories: Iterable[Memory]) -> None:
    """Call before erasing `memories`. A soft-deleted memory needs no tombstone, because its row remains."""
    deletion_times: dict[uuid.UUID, datetime] = {}
    for memory in memories:
        fingerprints = (
            compute_tombstone_fingerprint(owner, row.digest) for row in (memory, *memory.get_ancestors())
        )
        deletion_times |= dict.fromkeys(fingerprints, memory.deleted_at or timezone.now())
    record_tombstones(owner, deletion_times)


def get_deletion_times(owner: Owner, digests: Set[uuid.UUID]) -> dict[uuid.UUID, datetime]:
    """Return, for each of `digests`, when a memory with that digest was last deleted or erased."""
    digest_by_fingerprint = {compute_tombstone_fingerprint(owner, digest): digest for digest in digests}
    tombstones = owner.receipts.filter(fingerprint__in=digest_by_fingerprint).values_list(
        "fingerprint", "created_at"
    )
    deletions = [(digest_by_fingerprint[fingerprint], erased_at) for fingerprint, erased_at in tombstones]
    for memory in Memory.objects.defer_embedding().filter(
        owner=owner, digest__in=digests, status=Memory.Status.RETIRED
    ):
        if deleted_at := memory.get_merge_result().deleted_at:
            deletions.append((memory.digest, deleted_at))
    return dict(sorted(deletions))
