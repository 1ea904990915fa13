"""The product's own format: the lines of an export, or any record with `content`."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from importexport.entries import Entry, build_entry, drop_empty, rename_fields
from importexport.formats.base import RecordFormat
from importexport.formats.english import add_headings, attach_subject, is_generic, split_words
from importexport.kinds import KINDS, MEMORY, MESSAGE, VERSION
from importexport.records import Record, UnrecognizedFormatError, find_key, is_empty
from importexport.values import Count, Date, build_choice_type, validate_value
from memories.receipts import ReceiptIdentity
from memories.text import normalize_text
from owners.changes import validate_time_zone
from owners.errors import InvalidRequestError

KIND_TYPE = build_choice_type([*KINDS, "export", "owner", "end", "turn"])
# Fields that say whom or what the content is about.
PERSON_KEYS = ["person", "people", "who", "whom", "about", "relative", "familymember", "contact", "pet"]
PERSON_KEYS += ["child", "member", "friend", "patient", "relation", "relationship", "entity"]
TOPIC_KEYS = ("name", "subject", "topic", "section", "area", "heading", "title", "key", "attribute", "item")
# An empty conversation, an entity without observations, or an edge of mem0's graph.
EMPTY_SHAPES = [{"title", "conversationid"}, {"title", "createtime"}, {"uuid", "name"}]
EMPTY_SHAPES += [{"name", "entitytype"}, {"source", "relationship"}]


class OwnerLine(BaseModel):
    secret: str = Field(alias="key", pattern=r"^[0-9a-f]{64}$")
    created_at: Date | None = Field(None, alias="createdat")
    time_zone: Annotated[str, AfterValidator(validate_time_zone)] | None = Field(None, alias="timezone")


class NativeFormat(RecordFormat):
    open_export_count = 0

    def matches(self, record: Record) -> bool:
        return True

    def read(self, record: Record) -> Iterator[Entry]:
        if "kind" not in record and not find_key(record, "content"):
            if not any(shape <= record.keys() for shape in EMPTY_SHAPES) and record.get("type") != "_aim":
                raise UnrecognizedFormatError("content is missing or empty.")
            self.report.skipped["records with no messages or observations"] += 1
            return
        name = validate_value(KIND_TYPE, record.get("kind") or MEMORY.name, "kind")
        if kind := MESSAGE if name == "turn" else KINDS.get(name):
            owner, origin = self.context.resolve_owner(record), record.pop("_origin", None)
            if kind.parts and "accesses" not in record:
                record = self.merge_subjects(record, owner)
            entry = build_entry(kind, rename_fields(kind, record, self.report), owner, self.context.dates)
            if origin:  # an assistant repeats its memory in every conversation and export, with new dates
                key = (origin, normalize_text(entry.fields["content"]))
                entry.identity = ReceiptIdentity.from_parts(*key)
            if not origin or self.context.register_key((owner, *key)):
                yield entry
        elif name == "owner":
            line = validate_value(OwnerLine, drop_empty(record), dates=self.context.dates)
            fields = line.model_dump(exclude_none=True)
            self.context.owner_fields.setdefault(self.context.resolve_owner(record), fields)
        elif validate_value(Count, record.get("version") or 0, "version") > VERSION:
            raise InvalidRequestError("a later release of Iris Truths wrote this export. Upgrade to read it.")
        else:
            self.open_export_count += 1 if name == "export" else -1

    def merge_subjects(self, record: Record, owner: str) -> Record:
        """Turn {"person": "Mum", "note": "Is diabetic"} into {"note": "Mum is diabetic"}."""
        keys = [key for key in (*PERSON_KEYS, *TOPIC_KEYS) if isinstance(record.get(key), str)]
        content = record.get(content_key := find_key(record, "content"))
        if not keys or not isinstance(content, str) or not content.strip():
            return record
        own_name = f"{owner} {self.context.options.me}"
        subjects = {key: record[key].strip() for key in keys if not is_empty(record[key])}
        topics = [subjects[key] for key in subjects if key in TOPIC_KEYS]
        topics = [topic for topic in topics if not {*split_words(topic)} <= {*split_words(content)}]
        people = [
            name for key, name in subjects.items() if key in PERSON_KEYS and not is_generic(name, own_name)
        ]
        content = add_headings(content.strip(), topics, own_name)
        if people:
            content = attach_subject(people[0] + "".join(f" ({name})" for name in people[1:]), content)
        return {key: value for key, value in record.items() if key not in keys} | {content_key: content}

    def finish(self) -> Iterable[Entry]:
        if self.open_export_count > 0:
            raise InvalidRequestError('The export was cut short: its last line, {"kind": "end"}, is missing.')
        return ()
