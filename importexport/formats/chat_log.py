"""A conversation as {"id", "date", "messages": [...]}, or one message per record with a role or a sender."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime

from pydantic import ValidationError

from importexport.entries import Entry
from importexport.formats.base import ImportContext, RecordFormat
from importexport.kinds import MESSAGE
from importexport.options import OptionError
from importexport.records import ALIASES, Record, as_dict, get_field, normalize_name, prefix_errors, to_record
from importexport.report import Report, format_list, quote_value
from importexport.values import Label, validate_value
from memories import conversations
from memories.base_models import get_conversation_key
from memories.conversations import ASSISTANT_ROLES, MAX_TURN_LENGTH, USER_ROLES, ChatMessage
from memories.receipts import ReceiptIdentity
from memories.text import compute_digest
from owners.errors import InvalidRequestError

NON_USER_ROLES = {*ASSISTANT_ROLES, "agent", "system", "developer", "tool"}


class ChatLogFormat(RecordFormat):
    def __init__(self, context: ImportContext) -> None:
        super().__init__(context)
        self.is_owner_by_speaker: dict[str, bool] = {}
        self.last_reply: dict[tuple[str, str], str] = {}  # the assistant's, by owner and conversation

    def matches(self, record: Record) -> bool:
        has_speaker = has_role(record) or bool(record.get("sender") or record.get("speaker"))
        return "messages" in record or (has_speaker and "kind" not in record)

    def read(self, record: Record) -> Iterator[Entry]:
        owner, created_at = self.context.resolve_owner(record), self.parse_date(record)
        if "messages" not in record:
            yield from self.read_row(record, owner, created_at)
            return
        messages = []
        for position, item in enumerate(validate_value(list, record["messages"] or [], "messages"), 1):
            with prefix_errors(f"message {position}"):
                created_at = self.parse_date(row := to_record(item)) or created_at
                messages.append(build_message(row, created_at))
        conversation = validate_value(Label, record.get("conversationid") or record.get("id") or "", "id")
        if not conversation:
            first = next((message for message in messages if message.normalized_role in USER_ROLES), None)
            created_at = first.created_at.astimezone(UTC) if first and first.created_at else None
            conversation = compute_digest(f"{created_at} {first.get_text()}" if first else "").hex[:16]
        for entry in self.build_entries(owner, conversation, messages):
            # A branched or resumed conversation repeats messages under their original ids.
            if record.get("hasglobalids") and not entry.fields["message"].isdigit() and entry.identity:
                key = ("message id", entry.fields["message"], entry.fields["text"])
                if not self.context.register_key((owner, *key)):
                    self.report.skipped["messages copied from another conversation"] += 1
                    continue
                identity = entry.identity
                entry.identity = ReceiptIdentity((*identity.lookup_keys, key), (*identity.stored_keys, key))
            yield entry

    def read_row(self, record: Record, owner: str, created_at: datetime | None) -> Iterator[Entry]:
        if not has_role(record):
            speaker = str(record.get("sender") or record.get("speaker"))[:100]
            is_owner = normalize_name(speaker) in get_own_names(self.context.options.me, owner)
            self.is_owner_by_speaker[speaker] = is_owner
            record = record | {"role": "user" if is_owner else "other"}
        fields = {"content": get_field(record, "content"), "id": record.get("id") or ""}
        message = build_message(record | fields, created_at)
        conversation = validate_value(Label, get_field(record, "conversation_id") or "", "conversation_id")
        conversation = conversation or (get_conversation_key(None, created_at) if created_at else "imported")
        reply = self.last_reply.get((owner, conversation), "")
        yield from self.build_entries(owner, conversation, [message], reply)
        if message.normalized_role in USER_ROLES:
            self.last_reply = {}
        elif message.normalized_role in ASSISTANT_ROLES and (text := message.get_text()):
            self.last_reply = {(owner, conversation): text}

    def parse_date(self, record: Record) -> datetime | None:
        value = next(filter(None, map(record.get, ALIASES["stated_at"])), None)
        return self.context.dates.parse(value) if value else None

    def build_entries(
        self, owner: str, conversation: str, messages: list[ChatMessage], reply: str = ""
    ) -> Iterator[Entry]:
        own_messages = conversations.select_own_messages(messages, owner, self.context.options.me)
        turns = [*conversations.iter_user_turns(conversation, own_messages, live=False, assistant_text=reply)]
        self.report.skipped["messages that are not the person's own words"] += len(messages) - len(turns)
        for turn in turns:
            if turn.shortened:
                self.report.add_note(f"Messages over {MAX_TURN_LENGTH:,} characters lose their middle.")
            yield Entry(MESSAGE.name, owner, turn.fields, identity=turn.identity)

    def finish(self) -> Iterable[Entry]:
        if self.is_owner_by_speaker and not any(self.is_owner_by_speaker.values()):
            raise build_speaker_error(self.is_owner_by_speaker)
        return ()


def has_role(record: Record) -> bool:
    return normalize_name(str(get_field(record, "role"))[:20]) in USER_ROLES | NON_USER_ROLES


def build_message(record: Record, created_at: datetime | None) -> ChatMessage:
    fields = {"role": get_field(record, "role") or "", "id": record.get("id"), "name": record.get("name")}
    if isinstance(content := get_field(record, "content"), str) or "content" in record:
        fields["content"] = content
    try:
        return ChatMessage(**fields, created_at=created_at)
    except ValidationError:
        raise InvalidRequestError("a message needs a role, and text or blocks as content.") from None


def get_own_names(me: str, owner: str) -> set[str]:
    return ({normalize_name(me)} if me else {normalize_name(owner), *USER_ROLES, "me"}) - {""}


def build_speaker_error(speakers: Collection[str]) -> OptionError:
    names = format_list([quote_value(speaker) for speaker in sorted(speakers)])
    return OptionError(
        f"This is a chat, and it is not clear which speaker is the owner: {names}. Set `me` to their name. "
        "If these are notes about people, replace each colon with a dash."
    )


def get_active_branch(nodes: Record, leaf_id: object, parent_key: str, report: Report) -> list[Record]:
    """Return the path to `leaf_id`, or else to the newest leaf. Other branches are abandoned edits."""

    def get_time(key: str) -> str:
        node = nodes[key]
        return str(node.get("created_at") or as_dict(node.get("message")).get("create_time") or "")

    if str(leaf_id) not in nodes:
        parent_ids = {str(node.get(parent_key)) for node in nodes.values()}
        leaf_ids = [key for key in reversed(nodes) if key not in parent_ids]
        leaf_id = max(leaf_ids, key=get_time, default=None)
    remaining, path = dict(nodes), []
    while node := remaining.pop(str(leaf_id), None):
        path.append(node)
        leaf_id = node.get(parent_key)
    report.skipped["messages in abandoned branches"] += len(remaining)
    return path[::-1]
