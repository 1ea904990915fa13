"""Storing a passage that the person selected in a message as a memory."""

import re

from memories.models import Memory, Message
from memories.storage import MemoryInput, build_memories, save_memories
from memories.text import clean_content
from owners.changes import lock_owner, reload_row, update_row
from owners.errors import InvalidRequestError
from owners.queue import WEIGH_TASK, enqueue_task


def find_quote(message: Message, selection: str) -> str:
    """Return the substring of the message that equals `selection`, ignoring differences in whitespace."""
    match = re.search(r"\s+".join(map(re.escape, selection.split())), message.text)
    if not match or not match[0] or message.deleted_at:
        raise InvalidRequestError("The selected words are not in the message. Reload the page and try again.")
    return match[0]


def store_quoted_memory(message: Message, selection: str, content: str, category: str) -> Memory:
    """Store `content` with the date of `message` and the quote `selection`, or return its duplicate."""
    memory_input = MemoryInput(
        clean_content(content),
        category=category,
        stated_at=message.stated_at,
        conversation_id=message.conversation,
        message=message.message,
        source_id=message.pk,
        quote=find_quote(message, selection),
    )
    [row] = build_memories(message.owner, [memory_input])
    row.dated, row.due_at = message.dated, row.created_at
    with lock_owner(message.owner_id):
        reload_row(message)
        quote = find_quote(message, selection)  # the passage may have been erased meanwhile
        [memory] = save_memories(message.owner, [memory_input], [row])
        update_row(message, quotes=list(dict.fromkeys([*message.quotes, quote])))
        enqueue_task(WEIGH_TASK, message.owner_id)
    return memory
