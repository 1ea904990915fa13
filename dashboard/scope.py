"""The owners that a request may access, and the selected owner. Every admin query is filtered here."""

import uuid
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from owners.models import Owner

OWNER_SESSION_KEY = "owner"
ALL_OWNERS_PARAMETER = "everyone"
# Above this owner count, the all-owners view avoids queries whose cost grows with the count.
MANY_OWNERS_THRESHOLD = 50

M = TypeVar("M", bound=Model)
QuerySetT = TypeVar("QuerySetT", bound=QuerySet[Any])


class OwnerScope:
    def __init__(self, request: HttpRequest) -> None:
        self.is_superuser = request.user.is_superuser
        self.visible_owners = Owner.objects.visible_to(request.user)
        newest = list(self.visible_owners.order_by("-id")[: MANY_OWNERS_THRESHOLD + 1])
        self.has_multiple_owners, self.has_many_owners = len(newest) > 1, len(newest) > MANY_OWNERS_THRESHOLD
        self.choices = sorted(newest[:MANY_OWNERS_THRESHOLD], key=lambda owner: owner.name.casefold())
        self.owner = newest[0] if len(newest) == 1 else None
        if self.has_multiple_owners and (selected_id := request.session.get(OWNER_SESSION_KEY)):
            self.owner = self.visible_owners.filter(pk=selected_id).first()
        self.owners = [self.owner] if self.owner else self.choices
        self.shows_multiple_owners = self.has_multiple_owners and not self.owner
        self.shows_many_owners = self.has_many_owners and not self.owner
        self.sampled = self.shows_many_owners and ALL_OWNERS_PARAMETER not in request.GET
        # The owner of the row that `find` or `find_owner` returned, which can differ from the selected owner.
        self.page_owner_id: uuid.UUID | None = None

    def filter_permitted(self, rows: QuerySetT) -> QuerySetT:
        """Filter to the owners that the user may access, regardless of the selected owner."""
        return rows if self.is_superuser else rows.filter(owner__in=self.visible_owners.values("pk"))

    def filter_selected(self, rows: QuerySetT) -> QuerySetT:
        return rows.filter(owner=self.owner.pk) if self.owner else self.filter_permitted(rows)

    def filter_for_stats(self, rows: QuerySetT) -> QuerySetT:
        """Like `filter_selected`, but limited to the newest owners if `sampled` is true."""
        return (
            rows.filter(owner__in=[owner.pk for owner in self.owners])
            if self.sampled
            else self.filter_selected(rows)
        )

    def find(self, rows: QuerySet[M], pk: uuid.UUID) -> M:
        """Raise Http404 alike for a missing row and for a row of an inaccessible owner."""
        row = get_object_or_404(self.filter_permitted(rows), pk=pk)
        self.page_owner_id = row.serializable_value("owner")
        return row

    def find_owner(self, pk: uuid.UUID) -> Owner:
        owner = get_object_or_404(self.visible_owners, pk=pk)
        self.page_owner_id = owner.pk
        return owner

    def get_page_zone(self) -> ZoneInfo | None:
        """Return the time zone of the page's owner, or None on a page for several owners."""
        owner = self.owner
        if self.page_owner_id and not (owner and owner.pk == self.page_owner_id):
            owner = self.visible_owners.filter(pk=self.page_owner_id).first()
        return owner.get_zone() if owner else None


def get_scope(request: HttpRequest) -> OwnerScope:
    attributes = vars(request)
    if "iris_scope" not in attributes:
        attributes["iris_scope"] = OwnerScope(request)
    scope: OwnerScope = attributes["iris_scope"]
    return scope
