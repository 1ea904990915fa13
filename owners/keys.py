"""API keys. Only a hash is stored. Every request queries it, so revocation is immediate."""

import hashlib
import re
import secrets
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

from django.contrib.auth.models import User
from django.utils import timezone

from owners.errors import InvalidRequestError
from owners.models import ApiKey, Owner
from owners.sql import as_sql, run_prepared

TOKEN_PATTERN = re.compile("iris_[0-9a-f]{48}")
PREFIX_LENGTH = 13  # leading characters of the token that are stored, to identify the key
MAX_LABEL_LENGTH = 100
LAST_USED_UPDATE_INTERVAL = timedelta(minutes=1)

OWNER_FIELDS = ["id", "name", "time_zone", "version", "secret"]
KEY_LOOKUP_SQL = """
    SELECT k.id, k.prefix, k.scope, k.categories, k.last_used_at,
        o.id, o.name, o.time_zone, o.version, o.secret
    FROM owners_apikey k
    LEFT JOIN owners_owner o
        ON o.id = coalesce(k.owner_id, (SELECT id FROM owners_owner WHERE name = %(name)s))
    WHERE k.digest = %(digest)s AND k.id IN ({active_keys})
"""


@dataclass(frozen=True)
class Grant:
    """The scope and owner of an authenticated key."""

    key_id: uuid.UUID
    prefix: str
    scope: str
    categories: list[str]
    # For an all-owners key: the owner that the request names, or None if there is no such owner.
    owner: Owner | None


def hash_token(token: str) -> str:
    """A token has 192 random bits, so it needs no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()


def create_key(
    owner: Owner | None,
    scope: str = ApiKey.Scope.TOOL,
    label: str = "",
    creator: User | None = None,
    categories: Collection[str] = (),
) -> tuple[ApiKey, str]:
    """Return the new row and its token, which is not stored.

    `owner=None` creates a key for all owners. A key with a `creator` ends with that user's access.
    """
    if len(label) > MAX_LABEL_LENGTH or not label.isprintable():
        raise InvalidRequestError(
            f"`label` must be printable, with at most {MAX_LABEL_LENGTH} characters; it has {len(label)}."
        )
    if categories and scope != ApiKey.Scope.TOOL:
        raise InvalidRequestError(
            "A manage key can export everything, so it cannot be limited to categories."
        )
    token = f"iris_{secrets.token_hex(24)}"
    key = ApiKey.objects.create(
        owner=owner,
        scope=scope,
        categories=sorted(set(categories)),
        label=label,
        prefix=token[:PREFIX_LENGTH],
        digest=hash_token(token),
        creator=creator,
        creator_name=creator.get_username() if creator else "",
    )
    return key, token


def revoke_key(key: ApiKey) -> None:
    ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now())


@cache
def build_key_lookup_sql() -> str:
    return KEY_LOOKUP_SQL.format(active_keys=as_sql(ApiKey.objects.active().values("pk")))


def authenticate(token: str, owner_name: str = "") -> Grant | None:
    """Return None for an invalid `token`. One query also loads the owner's version for recall."""
    if not TOKEN_PATTERN.fullmatch(token):
        return None
    if not (rows := run_prepared(build_key_lookup_sql(), {"name": owner_name, "digest": hash_token(token)})):
        return None
    key_id, prefix, scope, categories, last_used_at, *owner_values = rows[0]
    now = timezone.now()
    if last_used_at is None or now - last_used_at > LAST_USED_UPDATE_INTERVAL:
        ApiKey.objects.filter(pk=key_id).update(last_used_at=now)
    return Grant(
        key_id,
        prefix,
        scope,
        categories,
        owner_values[0] and Owner.from_db("default", OWNER_FIELDS, owner_values),
    )
