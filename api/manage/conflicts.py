import uuid
from typing import Annotated, Any

from django.db.models import Prefetch
from ninja import Query, Router
from pydantic import Field

from api.arguments import CASE_INSENSITIVE, Arguments, OptionalTruthText
from api.auth import Request
from api.manage.pagination import Page, Paging
from api.manage.responses import ListedConflict
from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from memories.models import Memory

router = Router(tags=["conflicts"])


class ConflictFilters(Paging):
    status: Annotated[Conflict.Status, CASE_INSENSITIVE] | None = None
    truth_id: uuid.UUID | None = None


class Resolution(Arguments):
    action: Annotated[Action, CASE_INSENSITIVE]
    content: OptionalTruthText = Field(
        None, description="The proposal as edited: required to merge, optional to keep both."
    )


def prefetch_evidence() -> "Prefetch[Any]":
    return Prefetch(
        "evidence",
        Memory.objects.defer_embedding().order_by("stated_at", "pk").prefetch_related("statements"),
    )


@router.get("/conflicts", response=Page[ListedConflict])
def list_conflicts(request: Request, query: Query[ConflictFilters]) -> Page[ListedConflict]:
    """With `status=open`, the queue for review."""
    return Page[ListedConflict](
        **query.paginate(request.auth.filter_by_owner(Conflict.objects.prefetch_related(prefetch_evidence())))
    )


@router.get("/conflicts/{id}", response=ListedConflict)
def read_conflict(request: Request, id: str) -> ListedConflict:
    return ListedConflict.model_validate(
        request.auth.find(Conflict.objects.prefetch_related(prefetch_evidence()), id)
    )


@router.post("/conflicts/{id}/resolve", response=ListedConflict)
def resolve_conflict(request: Request, id: str, body: Resolution) -> ListedConflict:
    """Resolve the conflict as the person. Returns 409 if it is no longer open."""
    conflict = request.auth.find(Conflict.objects.all(), id)
    apply_resolution(conflict, Action(body.action), request.auth.actor, body.content)
    return read_conflict(request, id)
