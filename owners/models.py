import hmac
import secrets
import uuid
from typing import Self
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from uuid_utils.compat import uuid7

MAX_NAME_LENGTH = 150


def new_id() -> uuid.UUID:
    """A UUIDv7 sorts by time and, unlike a serial id, does not reveal row counts."""
    return uuid7()


def new_secret() -> str:
    return secrets.token_hex(32)


class OwnerQuerySet(models.QuerySet["Owner"]):
    def visible_to(self, user: User | AnonymousUser) -> Self:
        if not isinstance(user, User):
            return self.none()
        return self.all() if user.is_superuser else self.filter(users=user)


class Owner(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH, unique=True)
    users = models.ManyToManyField(
        settings.AUTH_USER_MODEL,
        blank=True,
        related_name="owners",
        help_text="Staff users who may see and review this owner's memories.",
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    # An IANA name. Empty for IRIS_TIME_ZONE.
    time_zone = models.CharField(max_length=64, blank=True, db_default="")
    # Incremented by every change that can affect recall. See owners.changes.lock_owner.
    version = models.BigIntegerField(default=0, editable=False)
    # `version` at the last change that no row's `owner_version` shows, such as an erasure.
    relisting_version = models.BigIntegerField(default=-1, db_default=-1, editable=False)
    # The HMAC key for fingerprints. Separate from SECRET_KEY, so that they survive rotation and export.
    secret = models.CharField(max_length=64, default=new_secret, editable=False)
    # The state at the last complete distillation. The nightly run skips the owner if it is unchanged.
    distilled_at = models.DateTimeField(null=True, editable=False)
    distilled_version = models.BigIntegerField(default=0, editable=False)
    distilled_rules = models.TextField(blank=True, editable=False)

    objects = OwnerQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.CheckConstraint(condition=~models.Q(name=""), name="owner_has_name")]

    def __str__(self) -> str:
        return self.name

    def get_zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or settings.TIME_ZONE)

    def compute_fingerprint(self, *parts: str) -> uuid.UUID:
        """Return an HMAC of `parts`, which identifies a text without storing it."""
        return uuid.UUID(bytes=hmac.digest(self.secret.encode(), "\0".join(parts).encode(), "sha256")[:16])


class Receipt(models.Model):
    """The fingerprint of an input. It remains after erasure, so that resending the input is a no-op."""

    owner = models.ForeignKey(Owner, models.CASCADE, related_name="receipts", db_index=False)
    fingerprint = models.UUIDField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "fingerprint"], name="receipt_once")]

    def __str__(self) -> str:
        return self.fingerprint.hex


class ApiKeyQuerySet(models.QuerySet["ApiKey"]):
    def active(self) -> Self:
        """Unrevoked keys that have no creator, or whose creator can still open the owner in the admin."""
        membership = Owner.users.through.objects.filter(
            owner=models.OuterRef("owner"), user=models.OuterRef("creator")
        )
        creator_has_access = models.Q(creator__is_active=True, creator__is_staff=True) & (
            models.Q(creator__is_superuser=True) | models.Exists(membership)
        )
        return self.filter(models.Q(creator_name="") | creator_has_access, revoked_at=None)


class ApiKey(models.Model):
    class Scope(models.TextChoices):
        TOOL = "tool"
        MANAGE = "manage"

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(
        Owner, models.CASCADE, null=True, blank=True, related_name="keys", help_text="Empty for all owners."
    )
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.TOOL)
    # The categories that the key can read. Empty for all.
    categories = ArrayField(models.CharField(max_length=20), default=list, blank=True)
    label = models.CharField(max_length=100, blank=True)
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    creator = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="api_keys"
    )
    # Remains after the user is deleted. Empty for a key from the command line or from release 0.1.0.
    creator_name = models.CharField(max_length=150, blank=True, editable=False)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    objects = ApiKeyQuerySet.as_manager()

    class Meta:
        verbose_name = "API key"
        constraints = [
            models.CheckConstraint(
                condition=models.Q(scope="tool") | models.Q(categories=[]), name="key_limited_is_tool_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.prefix}…"
