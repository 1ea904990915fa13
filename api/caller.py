"""The owner and limits of a request. Every API query is scoped through `Caller`."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from django.conf import settings
from django.db.models import Model, QuerySet

from memories.base_models import StatedModel, StatedQuerySet
from owners.changes import Actor, Role, ensure_owner
from owners.errors import InvalidRequestError, NotFoundError
from owners.models import Owner

Row = TypeVar("Row", bound=Model)
Stated = TypeVar("Stated", bound=StatedModel)

DEFAULT_HOST = "127.0.0.1:8000"  # of `manage.py serve`


@dataclass
class Caller:
    # The owner's name. Empty for an all-owners key without an X-Iris-Owner header.
    name: str
    # Loaded for this request, so `version` is current. None until the first write under that name.
    owner: Owner | None
    # The default for calls without a `conversation_id`.
    conversation_id: str | None = None
    # The prefix of the key that was used.
    key_prefix: str = ""
    # The categories that the key is limited to. None for no limit.
    categories: Collection[str] | None = None
    # The request's Host header.
    host: str = DEFAULT_HOST

    @property
    def actor(self) -> Actor:
        return Actor(Role.PERSON, f"key {self.key_prefix}")

    def resolve_conversation_id(self, conversation_id: str | None) -> str | None:
        return conversation_id or self.conversation_id

    def resolve_categories(self, requested: Collection[str] | None) -> Collection[str] | None:
        """An argument can narrow the key's limit, and never widen it."""
        if requested is None or self.categories is None:
            return self.categories if requested is None else requested
        return set(requested) & set(self.categories)

    def build_url(self, path: str) -> str:
        return str(settings.IRIS_PUBLIC_URL or f"http://{self.host}").rstrip("/") + path

    def get_owner(self) -> Owner | None:
        if not self.name:
            raise InvalidRequestError("This key is for all owners. Name one in the X-Iris-Owner header.")
        return self.owner

    def get_or_create_owner(self) -> Owner:
        self.owner = self.get_owner() or ensure_owner(self.name)
        return self.owner

    def filter_by_owner(self, rows: QuerySet[Row]) -> QuerySet[Row]:
        owner = self.get_owner()
        if isinstance(rows, StatedQuerySet):
            rows = rows.filter_categories(self.categories)
        return rows.filter(owner=owner) if owner else rows.none()

    def select_visible(self, rows: Sequence[Stated]) -> list[Stated]:
        """Return the memories or truths of `rows` that the key's categories allow."""
        if self.categories is None or not rows:
            return list(rows)
        return list(
            self.filter_by_owner(type(rows[0])._default_manager.filter(pk__in=[row.pk for row in rows]))
        )

    def find(self, rows: QuerySet[Row], id: str | uuid.UUID) -> Row:
        """Raise the same NotFoundError for another owner's id as for an unknown one."""
        try:
            return self.filter_by_owner(rows).get(pk=uuid.UUID(str(id).strip()))
        except (ValueError, rows.model.DoesNotExist):  # type: ignore[attr-defined]
            model_name = rows.model._meta.verbose_name
            raise NotFoundError(
                f"There is no {model_name} with that id. Search or list again, and copy its id."
            ) from None
