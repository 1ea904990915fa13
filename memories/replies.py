"""The assistant's last reply in a conversation that arrives one message at a time."""

from datetime import timedelta

from django.utils import timezone

from memories.conversations import MAX_PROMPTED_BY_LENGTH
from memories.models import PendingReply
from memories.secrets import mask_secrets
from owners.models import Owner
from owners.sql import run_prepared

REPLY_RETENTION = timedelta(days=1)
POP_REPLY_SQL = """
    DELETE FROM memories_pendingreply WHERE owner_id = %(owner)s AND conversation = %(conversation)s
    RETURNING text
"""


def store_reply(owner: Owner, conversation_id: str, text: str) -> None:
    """Replace the conversation's pending reply with the end of `text`. An empty `text` deletes it."""
    if not text:
        pop_reply(owner, conversation_id)
        return
    fields = {"text": mask_secrets(text)[-MAX_PROMPTED_BY_LENGTH:], "created_at": timezone.now()}
    PendingReply.objects.update_or_create(fields, owner=owner, conversation=conversation_id)


def pop_reply(owner: Owner, conversation_id: str) -> str:
    """Delete the conversation's pending reply, and return its text or an empty string."""
    rows = run_prepared(POP_REPLY_SQL, {"owner": owner.pk, "conversation": conversation_id})
    return str(rows[0][0]) if rows else ""


def delete_expired_replies() -> None:
    PendingReply.objects.filter(created_at__lt=timezone.now() - REPLY_RETENTION).delete()
