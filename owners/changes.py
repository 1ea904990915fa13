"""The owner lock, and the helpers that every change to an owner's data uses."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import available_timezones

from django.db import models, transaction
from django.utils import timezone

from owners.errors import InvalidRequestError, NotFoundError
from owners.models import MAX_NAME_LENGTH, Owner, Receipt
from owners.sql import format_uuid_array, run_prepared

LOCK_OWNER_SQL = "UPDATE owners_owner SET version = version + 1 WHERE id = %(owner)s RETURNING version"
RECORD_RECEIPTS_SQL = """
    INSERT INTO owners_receipt (owner_id, fingerprint, created_at)
    SELECT %(owner)s, unnest(%(values)s::uuid[]), %(now)s ON CONFLICT DO NOTHING RETURNING fingerprint
"""


class Role(models.TextChoices):
    SYSTEM = "system"
    ASSISTANT = "assistant"  # through a tool
    PERSON = "person"  # in the admin, or with a manage key


@dataclass(frozen=True)
class Actor:
    role: Role
    name: str = ""


SYSTEM = Actor(Role.SYSTEM)
ASSISTANT = Actor(Role.ASSISTANT)


@contextmanager
def lock_owner(owner_id: uuid.UUID) -> Iterator[None]:
    """Open a transaction that holds the owner's row lock. Reload inside it the rows that a change reads.

    A single UPDATE takes the lock, invalidates cached indexes, and detects an erased owner.
    """
    with transaction.atomic():
        if not run_prepared(LOCK_OWNER_SQL, {"owner": owner_id}):
            raise NotFoundError("This owner has been erased.")
        yield


def reload_row(row: models.Model) -> None:
    """Refresh `row` under the lock. Raise NotFoundError if it was erased."""
    try:
        row.refresh_from_db()
    except models.ObjectDoesNotExist:
        raise NotFoundError(f"This {row._meta.verbose_name} has been erased.") from None


def update_row(row: models.Model, **fields: object) -> None:
    """Save only `fields`, so that concurrent writes to other columns are not overwritten."""
    for name, value in fields.items():
        setattr(row, name, value)
    row.save(update_fields=fields)


def validate_owner_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidRequestError(
            f"The owner name must be printable, with 1 to {MAX_NAME_LENGTH} characters; it has {len(name)}."
        )
    return name


def ensure_owner(name: str) -> Owner:
    return Owner.objects.get_or_create(name=validate_owner_name(name))[0]


def create_owner(name: str) -> Owner:
    owner, created = Owner.objects.get_or_create(name=validate_owner_name(name))
    if not created:
        raise InvalidRequestError(f"An owner named {owner.name!r} already exists. Choose another name.")
    return owner


def find_owner(name: str) -> Owner:
    if owner := Owner.objects.filter(name=validate_owner_name(name)).first():
        return owner
    raise InvalidRequestError(f"There is no owner called {name!r}.")


def validate_time_zone(name: str) -> str:
    """An empty `name` selects IRIS_TIME_ZONE."""
    if name and name not in available_timezones():
        raise InvalidRequestError("`time_zone` takes an IANA name, such as America/Los_Angeles.")
    return name


def set_time_zone(owner: Owner, name: str) -> None:
    update_row(owner, time_zone=validate_time_zone(name.strip()))


def record_receipts(owner: Owner, fingerprints: Iterable[uuid.UUID]) -> set[uuid.UUID]:
    """Store a receipt for each new fingerprint, and return those. Call it inside `lock_owner`."""
    values = format_uuid_array([fingerprint.bytes for fingerprint in fingerprints])
    rows = run_prepared(RECORD_RECEIPTS_SQL, {"owner": owner.pk, "values": values, "now": timezone.now()})
    return {fingerprint for (fingerprint,) in rows}


def record_tombstones(owner: Owner, erased_at: Mapping[uuid.UUID, datetime]) -> None:
    """Upsert a receipt per fingerprint, dated by `erased_at`. Call it inside `lock_owner`."""
    Receipt.objects.bulk_create(
        (
            Receipt(owner=owner, fingerprint=value, created_at=timestamp)
            for value, timestamp in erased_at.items()
        ),
        update_conflicts=True,
        update_fields=["created_at"],
        unique_fields=["owner", "fingerprint"],
    )
