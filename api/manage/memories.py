import uuid
from typing import Annotated

from django.db import transaction
from django.db.models import Prefetch
from ninja import Query, Router

from api.arguments import CASE_INSENSITIVE, Arguments, CategoryArgument, Importance, MemoryText, TypeArgument
from api.auth import Request
from api.manage.erasure import Erasure, ErasureOptions
from api.manage.pagination import ContentPaging, Page
from api.manage.responses import ListedMemory, WholeMemory
from api.responses import ResponseModel, StoredMemory
from api.tools import StoreMemory
from curation import deletion, erasure, undo
from curation.memories import edit_memory, update_memory_metadata
from memories.models import Change, Memory
from owners.errors import InvalidStateError
from truths.models import Truth

router = Router(tags=["memories"])


class MemoryFilters(ContentPaging):
    status: Annotated[Memory.Status, CASE_INSENSITIVE] | None = None


class MemoryChanges(Arguments):
    content: MemoryText | None = None
    importance: Importance | None = None
    category: CategoryArgument | None = None
    type: TypeArgument | None = None


class Restored(ResponseModel):
    restored: list[StoredMemory]


def find_memory(request: Request, id: str) -> Memory:
    return request.auth.find(Memory.objects.all(), id)


def serialize_memory(request: Request, id: str | uuid.UUID) -> WholeMemory:
    memories = Memory.objects.defer_embedding().with_access_stats()
    memories = memories.prefetch_related(
        Prefetch("truths", Truth.objects.defer_embedding().order_by("pk")),
        Prefetch("changes", Change.objects.order_by("pk")),
    )
    return WholeMemory.model_validate(request.auth.find(memories, id))


@router.get("/memories", response=Page[ListedMemory])
def list_memories(request: Request, query: Query[MemoryFilters]) -> Page[ListedMemory]:
    """Includes superseded and retired memories, unless filtered by `status`."""
    return Page[ListedMemory](
        **query.paginate(request.auth.filter_by_owner(Memory.objects.defer_embedding().with_access_stats()))
    )


@router.post("/memories", response=WholeMemory)
def create_memory(request: Request, body: StoreMemory) -> WholeMemory:
    return serialize_memory(request, body.run(request.auth).id)


@router.get("/memories/{id}", response=WholeMemory)
def read_memory(request: Request, id: str) -> WholeMemory:
    """Includes its statements, the truths that it is evidence for, and its automatic changes."""
    return serialize_memory(request, id)


@router.patch("/memories/{id}", response=WholeMemory)
def change_memory(request: Request, id: str, body: MemoryChanges) -> WholeMemory:
    """Omitted fields are unchanged. For a merged memory, the merge result is updated."""
    memory = find_memory(request, id).get_merge_result()
    with transaction.atomic():
        if body.content:
            memory = edit_memory(memory, body.content, request.auth.actor)
        update_memory_metadata(memory, **body.model_dump(exclude={"content"}))
    return serialize_memory(request, memory.pk)


@router.post("/memories/{id}/undo", response=Restored)
def undo_memory(request: Request, id: str) -> Restored:
    """Undo its supersession, or the merge that created it."""
    change = find_memory(request, id).changes.filter(undone_at=None).order_by("pk").last()
    if change is None:
        raise InvalidStateError("The memory has no change to undo. Use /restore for a deleted memory.")
    return Restored.model_validate({"restored": undo.undo_change(change)})


@router.post("/memories/{id}/restore", response=WholeMemory)
def restore_memory(request: Request, id: str) -> WholeMemory:
    """Restore a deleted, rejected or superseded memory."""
    return serialize_memory(request, deletion.restore_memory(find_memory(request, id), request.auth.actor).pk)


@router.delete("/memories/{id}", response=Erasure)
def erase_memory(request: Request, id: str, query: Query[ErasureOptions]) -> Erasure:
    """Permanently erase the memory and everything derived from it."""
    memory = find_memory(request, id)
    return query.run(lambda: erasure.erase_memory(memory))
