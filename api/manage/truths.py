import uuid
from typing import Annotated

from django.db import transaction
from django.db.models import Prefetch
from ninja import Query, Router
from pydantic import Field

from api.arguments import CASE_INSENSITIVE, Arguments, CategoryArgument, Id, TruthText, TypeArgument
from api.auth import Request
from api.manage.conflicts import prefetch_evidence
from api.manage.erasure import Erasure, ErasureOptions
from api.manage.pagination import ContentPaging, Page
from api.manage.responses import ListedTruth, WholeTruth
from api.tools import StoreTruth
from conflicts.models import Conflict
from curation import deletion, erasure, undo
from curation.truths import add_truth, edit_truth, update_truth_metadata
from inference.judge import MemoryType
from memories.models import Memory
from truths.models import Truth

router = Router(tags=["truths"])


class TruthFilters(ContentPaging):
    status: Annotated[Truth.Status, CASE_INSENSITIVE] | None = None
    source: Annotated[Truth.Source, CASE_INSENSITIVE] | None = None
    pinned: bool | None = None
    stale: bool | None = None
    disputed: bool | None = None


class NewTruth(StoreTruth):
    type: TypeArgument = MemoryType.FACT


class TruthChanges(Arguments):
    content: TruthText | None = None
    pinned: bool | None = None
    category: CategoryArgument | None = None
    type: TypeArgument | None = None


class Undo(Arguments):
    revision_id: Id | None = Field(None, description="Undo this revision and later ones. Default: the last.")


class TruthErasureOptions(ErasureOptions):
    with_memories: bool = Field(False, description="Also erase its evidence.")


def find_truth(request: Request, id: str) -> Truth:
    return request.auth.find(Truth.objects.all(), id)


def serialize_truth(request: Request, id: str | uuid.UUID) -> WholeTruth:
    truths = Truth.objects.defer_embedding().with_usage_status()
    truths = truths.prefetch_related(
        prefetch_evidence(),
        Prefetch("revisions__evidence", Memory.objects.defer_embedding()),
        Prefetch("conflicts", Conflict.objects.order_by("pk").prefetch_related(prefetch_evidence())),
    )
    return WholeTruth.model_validate(request.auth.find(truths, id))


@router.get("/truths", response=Page[ListedTruth])
def list_truths(request: Request, query: Query[TruthFilters]) -> Page[ListedTruth]:
    """Includes retired truths, unless filtered by `status`."""
    return Page[ListedTruth](
        **query.paginate(request.auth.filter_by_owner(Truth.objects.defer_embedding().with_usage_status()))
    )


@router.post("/truths", response=WholeTruth)
def create_truth(request: Request, body: NewTruth) -> WholeTruth:
    """Create a truth as the person. Neither a judge nor a tool can change it without review."""
    return serialize_truth(
        request, add_truth(request.auth.get_or_create_owner(), by=request.auth.actor, **body.model_dump()).pk
    )


@router.get("/truths/{id}", response=WholeTruth)
def read_truth(request: Request, id: str) -> WholeTruth:
    """Includes its evidence, revisions and conflicts."""
    return serialize_truth(request, id)


@router.patch("/truths/{id}", response=WholeTruth)
def change_truth(request: Request, id: str, body: TruthChanges) -> WholeTruth:
    """Update the content, pin, category or type. Omitted fields are unchanged."""
    truth = find_truth(request, id)
    with transaction.atomic():
        if body.content:
            edit_truth(truth, body.content, request.auth.actor)
        update_truth_metadata(truth, **body.model_dump(exclude={"content"}))
    return serialize_truth(request, id)


@router.post("/truths/{id}/undo", response=WholeTruth)
def undo_truth(request: Request, id: str, body: Undo | None = None) -> WholeTruth:
    """Restore the previous text and its evidence. Undoing the first revision retires the truth."""
    truth = find_truth(request, id)
    if body and body.revision_id:
        undo.undo_revision(request.auth.find(truth.revisions.all(), body.revision_id), request.auth.actor)
    else:
        undo.undo_last_revision(truth, request.auth.actor)
    return serialize_truth(request, id)


@router.post("/truths/{id}/restore", response=WholeTruth)
def restore_truth(request: Request, id: str) -> WholeTruth:
    """Make a retired truth active again."""
    deletion.restore_truth(find_truth(request, id), request.auth.actor)
    return serialize_truth(request, id)


@router.delete("/truths/{id}", response=Erasure)
def erase_truth(request: Request, id: str, query: Query[TruthErasureOptions]) -> Erasure:
    """Permanently erase the truth, with its revisions and conflicts."""
    truth = find_truth(request, id)
    return query.run(lambda: erasure.erase_truth(truth, query.with_memories))
