"""Validates a record of the native format, and converts it to an entry for the writer."""

import re
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Required

from django.utils import timezone
from pydantic import BeforeValidator, OnErrorOmit
from typing_extensions import TypedDict

from importexport.dates import DateParser
from importexport.kinds import CHANGE, CONFLICT, KINDS, MEMORY, STATEMENT, TRUTH, Kind
from importexport.records import ALIASES, Record, find_key, is_empty, normalize_name
from importexport.report import Report
from importexport.values import MAX_TEXT_LENGTH, Count, Date, build_field_type, validate_value
from memories.base_models import get_conversation_key
from memories.local_time import get_utc_offset
from memories.receipts import ReceiptIdentity
from memories.storage import MemoryInput
from memories.text import MAX_CONTENT_LENGTH, clean_content, normalize_text
from owners.errors import InvalidRequestError
from truths.models import MAX_TRUTH_LENGTH

SOURCE_KEYS = ("message", "quote")  # of a statement
# Keys in which a word such as "none" is a value, and does not mean that the field is empty.
TEXT_KEY_PATTERN = re.compile(r".*(?:content|text|_by)|conversation.*|message|quote|before|after|actor")
# Read only from an export, because another system's fields with these names mean something else.
JUDGE_STATE_KEYS = {"topics", "pending", "attempts", "problem", "abstainedby", "verdict", "verdictreason"}


@dataclass
class Entry:
    """A validated row. One from an export is deduplicated by `id`, and any other by `identity`."""

    kind_name: str
    owner: str
    fields: Record
    id: uuid.UUID | None = None
    identity: ReceiptIdentity | None = None
    links: dict[str, list[uuid.UUID]] = field(default_factory=dict)
    parts: dict[str, list[Record]] = field(default_factory=dict)
    location: str = ""

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def text(self) -> str:
        return str(self.fields.get("content") or self.fields["text"])

    @property
    def has_history(self) -> bool:
        return self.id is not None and "accesses" in self.parts

    @property
    def is_active(self) -> bool:
        return bool(self.fields.get("status", "active") == "active")


@cache
def get_field_types(kind: Kind) -> Record:
    """Return the Pydantic type of each key of a record: the model's fields, and those of a minimal record."""
    types = {name: build_field_type(column) for name, column in (kind.values | kind.links).items()}
    types |= {name: list[build_schema(part)] for name, part in kind.parts.items()}  # type: ignore[misc]
    if kind.has_id:
        types["id"] = OnErrorOmit[uuid.UUID]  # another system's id is ignored
    if kind.parts:
        types |= {"access_count": Count, "last_accessed_at": Date}
    if kind is MEMORY:
        source = get_field_types(STATEMENT)
        types |= {"conversation_id": source["conversation"], **{key: source[key] for key in SOURCE_KEYS}}
    return types


def drop_empty(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    return {
        key: value
        for key, value in record.items()
        if not is_empty(value) or (value and TEXT_KEY_PATTERN.fullmatch(key))
    }


@cache
def build_schema(kind: Kind) -> Any:
    types = get_field_types(kind) | {name: Required[get_field_types(kind)[name]] for name in kind.required}
    return Annotated[TypedDict(kind.name, types, total=False), BeforeValidator(drop_empty)]  # type: ignore[operator]


@cache
def get_field_names(kind: Kind) -> dict[str, str]:
    return {normalize_name(name): name for name in ("kind", "owner", *get_field_types(kind))}


EXPORT_KEYS = {key for kind in (MEMORY, TRUTH, CONFLICT) for key in get_field_names(kind)}


def rename_fields(kind: Kind, record: Record, report: Report) -> Record:
    """Map normalized names and aliases to field names, and report the others."""
    names = get_field_names(kind)
    aliases = {key: name for name in ALIASES if name in names.values() and (key := find_key(record, name))}
    ignored = JUDGE_STATE_KEYS if kind.parts and "accesses" not in record else set()
    names = {key: name for key, name in (names | aliases).items() if key not in ignored}
    unknown = record.keys() - names.keys() - (EXPORT_KEYS - ignored)
    report.add_unknown_fields(key for key in unknown if not is_empty(record[key]))
    return {names[key]: value for key, value in record.items() if key in names}


def build_entry(kind: Kind, record: Record, owner: str, dates: DateParser) -> Entry:
    fields = validate_value(build_schema(kind), record, dates=dates)
    entry = Entry(kind.name, owner, fields, fields.pop("id", None))
    for name in fields.keys() & kind.links.keys():
        entry.links[name] = fields.pop(name) if kind.links[name].many_to_many else [fields.pop(name)]
    for name in fields.keys() & kind.parts.keys():
        entry.parts[name] = list({part["conversation"]: part for part in fields.pop(name)}.values())
    if kind is CHANGE:
        fields["kind"] = fields.pop(kind.name)
    if kind.parts:
        # The identity and the offset need the date as written, and validation clamps it to the present.
        fill_defaults(entry, dates.parse(record["stated_at"]) if "stated_at" in fields else None)
    elif kind is CONFLICT:
        if entry.id is None or "truth" not in entry.links:
            texts = (normalize_text(fields.get(key, "")) for key in ("existing_content", "proposed_content"))
            entry.identity = ReceiptIdentity.from_parts("conflict", *texts, fields.get("status", "open"))
    elif kind.has_id and entry.id is None:
        raise InvalidRequestError(f"a {kind.name} needs its id from the export.")
    return entry


def fill_defaults(entry: Entry, stated_at: datetime | None) -> None:
    """Derive the fields that the record of a memory or a truth omits."""
    fields, accesses = entry.fields, entry.parts.get("accesses", [])
    if entry.id:  # masking and refinement can lengthen stored text past the intake limit
        fields["content"] = clean_content(fields["content"], MAX_TEXT_LENGTH)
    else:
        limit = MAX_CONTENT_LENGTH if entry.kind is MEMORY else MAX_TRUTH_LENGTH
        fields["content"] = clean_content(fields["content"].replace("\xa0", " "), limit)
    if ("deleted_at" in fields or "merged_into" in entry.links) and fields.get("status") != "retired":
        raise InvalidRequestError('with deleted_at or merged_into, the status must be "retired".')

    if "access_count" in fields:
        fields["carried_accesses"] = max(0, fields.pop("access_count") - len(accesses))
    accessed_at = fields.pop("last_accessed_at", None)
    if accessed_at and all(access.get("accessed_at") != accessed_at for access in accesses):
        fields["carried_accessed_at"] = accessed_at

    fields.setdefault("dated", bool(stated_at))
    # An export or its CSV has a category for every row, including the default.
    fields.setdefault("is_category_set", entry.id is None and "category" in fields)
    moment = fields.setdefault("stated_at", timezone.now())
    conversation = fields.pop("conversation_id", "").strip() or None
    if entry.kind is MEMORY:
        fields.setdefault("utc_offset", stated_at and get_utc_offset(stated_at))
        statement = {"conversation": get_conversation_key(conversation, moment), "stated_at": moment}
        entry.parts.setdefault("statements", [statement | {key: fields.pop(key, "") for key in SOURCE_KEYS}])
    if entry.id is None:  # a memory gets the receipt that the API would have given it
        key = MemoryInput(fields["content"], stated_at=stated_at, conversation_id=conversation).get_identity()
        suffixes = [fields.get("status", "active"), entry.kind_name]
        suffixes = [suffix for suffix in suffixes if suffix not in ("active", MEMORY.name)]
        entry.identity = ReceiptIdentity.from_parts(*key, *suffixes)
