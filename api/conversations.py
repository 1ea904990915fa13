from ninja import Query, Router, Status
from pydantic import Field

from api.arguments import Arguments
from api.auth import ManageKey, Request
from api.manage.erasure import Erasure, ErasureOptions
from curation import erasure
from curation.topics import restore_messages
from memories.conversations import MAX_MESSAGES, ChatMessage, Intake, store_messages
from memories.models import Message
from memories.text import clean_id
from owners.models import MAX_NAME_LENGTH

router = Router(tags=["conversations"])


class Messages(Arguments):
    messages: list[ChatMessage] = Field(max_length=MAX_MESSAGES, fail_fast=True)
    me: str = Field("", max_length=MAX_NAME_LENGTH, description="The owner's speaker name, in a group chat.")


@router.post("/conversations/{path:id}/messages", response=Intake)
def add_messages(request: Request, id: str, body: Messages) -> Intake:
    """Store the user messages, skipping duplicates. Memories are extracted in the background."""
    return store_messages(request.auth.get_or_create_owner(), clean_id(id), body.messages, body.me)


@router.delete("/conversations/{path:id}", response=Erasure, auth=ManageKey())
def erase_conversation(request: Request, id: str, query: Query[ErasureOptions]) -> Erasure:
    """Permanently erase its messages, and every memory that has no other source."""
    conversation_id = clean_id(id)
    if not (owner := request.auth.get_owner()):
        raise erasure.UnknownConversationError(conversation_id)
    return query.run(lambda: erasure.erase_conversation(owner, conversation_id))


@router.post("/messages/{id}/restore", response={204: None}, auth=ManageKey())
def restore_message(request: Request, id: str) -> Status[None]:
    """Restore a message that forget_topic deleted."""
    message = request.auth.find(Message.objects.all(), id)
    restore_messages(message.owner, [message.pk])
    return Status(204, None)
