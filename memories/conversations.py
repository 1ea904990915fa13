"""Storing the person's chat messages, each once, and scheduling their extraction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import compress
from typing import Annotated, Any, Self

from django.utils import timezone
from pydantic import BaseModel, Field, model_validator

from memories.local_time import get_utc_offset
from memories.messages import embed_messages
from memories.models import Message
from memories.prompt_block import strip_prompt_blocks
from memories.receipts import ReceiptIdentity, deduplicate_identities, find_receipts
from memories.redaction import consume_echo_marker
from memories.secrets import mask_secrets
from memories.speakers import (
    FIRST_PERSON_LABELS,
    find_labels,
    match_own_names,
    normalize_name,
    select_own_text,
    strip_wrapping,
)
from memories.text import check_date, clamp_to_now, clean_id, normalize_text, strip_unstorable
from owners.changes import lock_owner, record_receipts
from owners.errors import InvalidRequestError
from owners.models import Owner
from owners.queue import WEIGH_TASK, enqueue_task
from owners.sql import run_prepared

MAX_MESSAGES = 5_000
MAX_EMBEDDED_ON_INTAKE = 200
MAX_TURN_LENGTH = 20_000
MAX_PROMPTED_BY_LENGTH = 600
SHORT_REPLY_BYTES = 8
EXTRACTION_DELAY = timedelta(minutes=1)
EXTRACTION_TURN_THRESHOLD = 10
USER_ROLES = {"user", "human"}
ASSISTANT_ROLES = {"assistant", "ai", "model"}
TEXT_BLOCK_TYPES = {"text", "input_text", "output_text"}

SCHEDULE_EXTRACTION_SQL = """
    WITH unread AS (
        SELECT id, due_at FROM memories_message WHERE owner_id = %(owner)s AND conversation = %(conversation)s
        AND read_at IS NULL AND problem = '' AND abstained_by = ''
    )
    UPDATE memories_message
    SET due_at = (SELECT CASE WHEN count(*) < %(threshold)s THEN %(later)s ELSE %(now)s END FROM unread)
    WHERE id = ANY(ARRAY(SELECT id FROM unread WHERE due_at IS NULL OR due_at > %(now)s)) RETURNING due_at
"""


class ChatMessage(BaseModel):
    """A chat message as the Anthropic and OpenAI APIs take it."""

    role: str = Field(default="", description='Only "user" turns are read. The others are context at most.')
    content: str | Annotated[list[str | dict[str, Any]], Field(fail_fast=True)] | None = Field(
        default=None, description="Text, or content blocks."
    )
    created_at: datetime | None = Field(default=None, description="When it was written. Now, if left out.")
    id: str | int | None = Field(default=None, description="Its id. Its position, if left out.")
    name: str | None = Field(default=None, description="The speaker's name, in a group chat.")

    @model_validator(mode="after")
    def validate_required_fields(self) -> Self:
        """A tool call may lack either. For any other message, that is a mistake that would lose it."""
        if self.content and not self.role:
            raise ValueError("A message with content needs a role.")
        if self.normalized_role in USER_ROLES and "content" not in self.model_fields_set:
            raise ValueError("A user's message needs content.")
        return self

    @property
    def normalized_role(self) -> str:
        return self.role.strip().casefold()

    def get_text(self) -> str:
        """Without images, documents, tool calls and their results, or our own `prompt` echoed back."""
        blocks = [self.content] if isinstance(self.content, str) else self.content or []
        texts = (
            block
            if isinstance(block, str)
            else str(block.get("type", "text")) in TEXT_BLOCK_TYPES and block.get("text")
            for block in blocks
        )
        joined = strip_unstorable("\n\n".join(text for text in texts if isinstance(text, str)))
        return strip_wrapping(strip_prompt_blocks(joined))


@dataclass(frozen=True)
class UserTurn:
    identity: ReceiptIdentity
    fields: dict[str, Any]  # of a Message
    shortened: bool


@dataclass(frozen=True)
class Intake:
    stored: int
    repeated: int  # sent before
    ignored: int  # not the person's own words
    shortened: int  # of those stored: only both ends were kept


def store_messages(
    owner: Owner, conversation_id: str, messages: Sequence[ChatMessage], me: str = "", embed: bool = True
) -> Intake:
    """Without `embed`, a message is found by keyword only until it is read."""
    if len(messages) > MAX_MESSAGES:
        raise InvalidRequestError(f"`messages` has {len(messages):,} items; send at most {MAX_MESSAGES:,}.")
    names = get_speaker_names(messages)
    # A conversation that arrives one message at a time shows its second speaker only against the first.
    group_fingerprint, *name_fingerprints = fingerprints = [
        owner.compute_fingerprint("speaker", clean_id(conversation_id), name) for name in ("", *names)
    ]
    recorded = find_receipts(owner, fingerprints) if names else set()
    is_group = group_fingerprint in recorded and not recorded.issuperset(name_fingerprints)
    own_messages = select_own_messages(messages, owner.name, me, is_group)
    turns = list(iter_user_turns(conversation_id, own_messages, live=True))
    identities = [turn.identity for turn in turns]
    rows = [Message(owner=owner, **turn.fields) for turn in turns]
    # Embedding is slow, so it precedes the lock. Rows past the limit are embedded when they are read.
    if embed:
        is_new, _ = deduplicate_identities(owner, identities)
        embed_messages(list(compress(rows, is_new))[-MAX_EMBEDDED_ON_INTAKE:])
    with lock_owner(owner.pk):
        is_new, receipts = deduplicate_identities(owner, identities)
        new_turns = list(compress(turns, is_new))
        if names:
            receipts.update(fingerprints if len(names) == 1 and not is_group else [group_fingerprint])
        record_receipts(owner, receipts)
        if new_rows := list(compress(rows, is_new)):
            if consume_echo_marker(owner, conversation_id):
                new_rows[0].prompted_by = ""
                embed_messages(new_rows[:1])
            Message.objects.bulk_create(new_rows)
            schedule_extraction(owner, conversation_id)
    shortened = sum(turn.shortened for turn in new_turns)
    return Intake(len(new_turns), len(turns) - len(new_turns), len(messages) - len(turns), shortened)


def get_speaker_names(messages: Sequence[ChatMessage]) -> set[str]:
    names = (
        normalize_name(message.name or "") for message in messages if message.normalized_role in USER_ROLES
    )
    return set(filter(None, names))


def select_own_messages(
    messages: Sequence[ChatMessage], owner_name: str, me: str = "", is_group: bool = False
) -> list[ChatMessage]:
    """Return `messages` with other speakers' words removed from those that have a user role.

    The owner's speaker name is `me`, or else `owner_name`. Without `me`, a sole `name` is the owner's too.
    """
    texts = {
        index: message.get_text()
        for index, message in enumerate(messages)
        if message.normalized_role in USER_ROLES
    }
    names, labels = get_speaker_names(messages), set[str]().union(*map(find_labels, texts.values()))
    own_names = match_own_names(names | labels, me or owner_name) | (set() if me else FIRST_PERSON_LABELS)
    if len(names) == 1 and not me and not is_group:
        own_names |= names
    selected = list(messages)
    for index, text in texts.items():
        if (own_text := select_own_text(messages[index].name, text, own_names)) != text:
            selected[index] = messages[index].model_copy(update={"content": own_text})
    return selected


def schedule_extraction(owner: Owner, conversation_id: str) -> None:
    """Each new message postpones `due_at` for its conversation, up to EXTRACTION_TURN_THRESHOLD messages."""
    now = timezone.now()
    parameters = {
        "owner": owner.pk,
        "conversation": conversation_id,
        "now": now,
        "threshold": EXTRACTION_TURN_THRESHOLD,
        "later": now + EXTRACTION_DELAY,
    }
    if (now,) in run_prepared(SCHEDULE_EXTRACTION_SQL, parameters):
        enqueue_task(WEIGH_TASK, owner.pk)


def iter_user_turns(
    conversation_id: str, messages: Sequence[ChatMessage], live: bool, assistant_text: str = ""
) -> Iterator[UserTurn]:
    """A message with no date was said just now if it is `live`, and otherwise at an unknown time.

    `assistant_text` is the assistant's message before the first of `messages`.
    """
    if not clean_id(conversation_id):
        raise InvalidRequestError("The conversation's id is empty.")
    now = timezone.now()
    occurrences: Counter[tuple[str, ...]] = Counter()
    for position, message in enumerate(messages, 1):
        if message.normalized_role in ASSISTANT_ROLES:
            assistant_text = message.get_text() or assistant_text
        if message.normalized_role not in USER_ROLES or not (text := message.get_text()):
            continue
        text, assistant_text = (
            mask_secrets(text),
            mask_secrets(assistant_text)[-MAX_PROMPTED_BY_LENGTH:].strip(),
        )
        created_at = message.created_at and check_date(message.created_at)
        fields = {
            "conversation": conversation_id,
            "message": clean_id(str(position if message.id is None else message.id)),
            "text": truncate_middle(text),
            "prompted_by": assistant_text,
            "stated_at": clamp_to_now(created_at or now - timedelta(microseconds=len(messages) - position)),
            "utc_offset": get_utc_offset(created_at) if created_at else None,
            "dated": live or bool(created_at),
        }
        # The identity of a short reply, such as "yes", includes the question.
        is_short_reply = len(text.encode()) <= SHORT_REPLY_BYTES and " " not in text
        key_parts = (
            conversation_id,
            normalize_text(text),
            normalize_text(assistant_text) if is_short_reply else "",
        )
        yield UserTurn(
            build_turn_identity(key_parts, created_at, occurrences), fields, len(text) > MAX_TURN_LENGTH
        )
        assistant_text = ""


def build_turn_identity(
    key_parts: tuple[str, ...], created_at: datetime | None, occurrences: Counter[tuple[str, ...]]
) -> ReceiptIdentity:
    """The same words in the same conversation are the same turn, unless both bear dates of different days.

    Positions cannot tell, since callers send single turns, recent turns and whole transcripts.
    """

    def build_occurrence_key(*parts: str) -> tuple[str, ...]:
        occurrences[parts] += 1
        return "turn", *parts, str(occurrences[parts])

    any_day = build_occurrence_key(*key_parts)
    with_date, without_date = (*any_day, "dated"), (*any_day, "undated")
    if created_at is None:
        return ReceiptIdentity(lookup_keys=(without_date, with_date), stored_keys=(without_date,))
    that_day = build_occurrence_key(*key_parts, str(created_at.astimezone(UTC).date()))
    return ReceiptIdentity(lookup_keys=(that_day, without_date), stored_keys=(that_day, with_date))


def truncate_middle(text: str) -> str:
    """Keep both ends: the middle of a very long message is usually pasted text."""
    half = MAX_TURN_LENGTH // 2 - 2
    return text if len(text) <= MAX_TURN_LENGTH else f"{text[:half]}\n…\n{text[-half:]}"
