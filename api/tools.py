"""The tools. They act as the assistant whichever key calls them, because a model chooses their arguments."""

from typing import Annotated

from django.utils import timezone
from pydantic import Field

from api.arguments import (
    CategoryArgument,
    Conversation,
    DateText,
    Id,
    Importance,
    MemoryText,
    Timestamp,
    TruthText,
    TypeArgument,
    parse_date_argument,
)
from api.caller import Caller
from api.responses import (
    Deleted,
    StoredMemory,
    StoredTruth,
    UpdatedTruth,
)
from api.review_tools import ForgetTopic, ListConflicts, ResolveConflict
from api.search_tools import GetContext, GetProfile, SearchMemories, SearchMessages, SearchTruths
from api.tool import Tool
from curation.deletion import RESTORE_PERIOD, Deletion, delete_memory, delete_truth
from curation.memories import edit_memory
from curation.truths import add_truth, edit_truth
from inference.judge import MemoryType
from memories.local_time import get_utc_offset, to_local_time
from memories.models import Memory
from memories.storage import MemoryInput, store_memory
from owners.changes import ASSISTANT
from truths.models import Truth

__all__ = ["TOOLS", "GetContext", "StoreMemory", "StoreTruth"]

REVIEW_REQUIRED_NOTE = (
    "Nothing has changed yet. The person vouches for this truth, so a conflict was opened. "
    "Tell them that it waits for their review in Iris Truths."
)

TruthId = Annotated[Id, Field(description="The truth's id, from search_truths or the context.")]
MemoryId = Annotated[Id, Field(description="The memory's id, from search_memories or the context.")]


class StoreTruth(Tool):
    """Keep a lasting fact about the person from now on. Use it when they ask you to always remember
    something, or state something vital such as an allergy. For all else use store_memory: what keeps
    proving useful becomes a truth by itself."""

    name = "store_truth"

    content: TruthText = Field(
        description='One claim. About the person it has no subject ("Is vegetarian"); '
        'about anyone else it names them ("User\'s son has ADHD").'
    )
    category: CategoryArgument | None = Field(
        None, description="Give it if you can. The default is personal."
    )
    pinned: bool = Field(
        False, description="Recall it for every message. Only for what matters whatever the topic."
    )

    def run(self, caller: Caller) -> StoredTruth:
        truth = add_truth(
            caller.get_or_create_owner(), self.content, ASSISTANT, category=self.category, pinned=self.pinned
        )
        return StoredTruth.model_validate(truth)


class UpdateTruth(Tool):
    """Replace a truth's text when the person says that it is wrong or out of date. If they pinned, wrote or
    edited it, it stays as it is and a conflict is opened for them to review; the reply says so."""

    name = "update_truth"
    destructive = True

    id: TruthId
    content: TruthText = Field(description="The whole new text: only what is true now.")

    def run(self, caller: Caller) -> UpdatedTruth:
        truth = caller.find(Truth.objects.all(), self.id)
        conflict = edit_truth(truth, self.content, ASSISTANT)
        reply = UpdatedTruth.model_validate(truth)
        if conflict:
            reply.conflict_id, reply.note = conflict.pk, REVIEW_REQUIRED_NOTE
        return reply


class DeleteTruth(Tool):
    """Stop recalling a truth when the person asks you to forget it. If they pinned, wrote or edited it, it
    stays and a conflict is opened for them to review; the reply says so."""

    name = "delete_truth"
    destructive = True

    id: TruthId
    with_memories: bool = Field(
        False, description="Also delete the memories behind it, which are otherwise still recalled."
    )

    def run(self, caller: Caller) -> Deleted:
        return serialize_deletion(
            delete_truth(caller.find(Truth.objects.all(), self.id), ASSISTANT, self.with_memories), caller
        )


class StoreMemory(Tool):
    """Remember something that the person said about themselves, their life or their people. Call it whenever
    they tell you such a thing, also when they repeat it or say that it has changed: repeats and changes are
    sorted out for you. Never store your own guesses, small talk, or what you recalled from memory."""

    name = "store_memory"

    content: MemoryText = Field(
        description="One observation that stands alone, close to their words and keeping any word of change: "
        '"I just moved to Colorado", "My sister Ana keeps bees".'
    )
    type: TypeArgument = MemoryType.FACT
    category: CategoryArgument | None = Field(
        None, description="Give it if you can. The default is personal."
    )
    importance: Importance = Field(0.5, description="Helps to order memories.")
    stated_at: Timestamp = Field(
        None, description="When they said it, if that was not now. Not when the thing happened."
    )
    conversation_id: Conversation = None
    expires_at: DateText = Field(
        None, description="For what is temporary, such as a trip: the last day that it holds."
    )

    def run(self, caller: Caller) -> StoredMemory:
        owner = caller.get_or_create_owner()
        zone = owner.get_zone()
        stated_at = self.stated_at and to_local_time(self.stated_at, get_utc_offset(self.stated_at), zone)
        expiry = parse_date_argument(
            "expires_at", self.expires_at, stated_at or timezone.localtime(timezone=zone), True
        ).end
        memory_input = MemoryInput(
            self.content,
            self.type,
            self.category,
            self.importance,
            self.stated_at,
            caller.resolve_conversation_id(self.conversation_id),
            expires_at=expiry and expiry.replace(tzinfo=expiry.tzinfo or zone),
        )
        return serialize_memory(store_memory(owner, memory_input), caller)


class UpdateMemory(Tool):
    """Correct a memory that was recorded wrongly. If it was right and life has changed, use store_memory
    instead, which keeps the history."""

    name = "update_memory"
    destructive = True

    id: MemoryId
    content: MemoryText = Field(description="The whole corrected text.")

    def run(self, caller: Caller) -> StoredMemory:
        return serialize_memory(edit_memory(caller.find(Memory.objects.all(), self.id), self.content), caller)


class DeleteMemory(Tool):
    """Stop recalling a memory when the person asks you to forget it. A truth that rests on it alone goes
    too, unless it is protected."""

    name = "delete_memory"
    destructive = True

    id: MemoryId

    def run(self, caller: Caller) -> Deleted:
        return serialize_deletion(
            delete_memory(caller.find(Memory.objects.all(), self.id), ASSISTANT), caller
        )


def serialize_memory(memory: Memory, caller: Caller) -> StoredMemory:
    reply = StoredMemory.model_validate(memory)
    reply.stated_at = to_local_time(
        memory.stated_at, memory.utc_offset, (caller.owner or memory.owner).get_zone()
    )
    return reply


def serialize_deletion(deletion: Deletion, caller: Caller) -> Deleted:
    if deletion.conflict:
        note = REVIEW_REQUIRED_NOTE
    elif deletion.truths or deletion.memories:
        note = f"No longer recalled. The person can restore it for {RESTORE_PERIOD.days} days."
    else:
        note = "It was out of recall already."
    return Deleted.model_validate(
        {
            "retired_truths": caller.select_visible(deletion.truths),
            "changed_truths": caller.select_visible(deletion.changed_truths),
            "retired_memories": caller.select_visible(deletion.memories),
            "remaining_memories": caller.select_visible(deletion.remaining),
            "conflict_id": deletion.conflict and deletion.conflict.pk,
            "note": note,
        }
    )


TOOLS: list[type[Tool]] = [
    StoreTruth,
    SearchTruths,
    UpdateTruth,
    DeleteTruth,
    StoreMemory,
    SearchMemories,
    UpdateMemory,
    DeleteMemory,
    SearchMessages,
    GetProfile,
    ForgetTopic,
    ListConflicts,
    ResolveConflict,
]
