"""Receipts: fingerprints that detect repeated input, even after the stored rows were erased."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from owners.models import Owner
from owners.sql import format_uuid_array, run_prepared

FingerprintParts = tuple[str, ...]

# A lookup per value. With `= ANY`, a plan made for an owner with few receipts would scan them all.
FIND_RECEIPTS_SQL = """
    SELECT value FROM unnest((SELECT %(values)s::uuid[])) AS value
    WHERE (SELECT true FROM owners_receipt WHERE owner_id = %(owner)s AND fingerprint = value)
"""


@dataclass(frozen=True)
class ReceiptIdentity:
    """An item is a duplicate if any of `lookup_keys` has a receipt. A new item records `stored_keys`."""

    lookup_keys: tuple[FingerprintParts, ...]
    stored_keys: tuple[FingerprintParts, ...]

    @classmethod
    def from_parts(cls, *parts: str) -> "ReceiptIdentity":
        return cls((parts,), (parts,))


def find_receipts(owner: Owner, fingerprints: Sequence[uuid.UUID]) -> set[uuid.UUID]:
    values = format_uuid_array([fingerprint.bytes for fingerprint in fingerprints])
    return {row[0] for row in run_prepared(FIND_RECEIPTS_SQL, {"owner": owner.pk, "values": values})}


def deduplicate_identities(
    owner: Owner, identities: Sequence[ReceiptIdentity]
) -> tuple[list[bool], set[uuid.UUID]]:
    """Return whether each identity is new, and the fingerprints to record for the new ones."""
    fingerprints = {
        parts: owner.compute_fingerprint(*parts)
        for identity in identities
        for parts in {*identity.lookup_keys, *identity.stored_keys}
    }
    existing = find_receipts(owner, list(fingerprints.values()))
    seen, is_new = set(existing), []
    for identity in identities:
        is_new.append(seen.isdisjoint(fingerprints[parts] for parts in identity.lookup_keys))
        if is_new[-1]:
            seen.update(fingerprints[parts] for parts in identity.stored_keys)
    return is_new, seen - existing
