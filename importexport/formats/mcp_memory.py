"""An entity or relation of the MCP reference memory server. The file does not mark the owner's entity."""

import re
from collections.abc import Iterable, Iterator

from importexport.formats.base import RecordFormat
from importexport.formats.english import attach_subject, starts_with_verb
from importexport.options import OptionError
from importexport.records import Record, normalize_name
from importexport.values import Text, validate_value

SELF_NAMES = {"user", "theuser", "defaultuser", "me", "myself", "i", "self"}


class McpMemoryFormat(RecordFormat):
    has_entities = has_owner_entity = False

    def matches(self, record: Record) -> bool:
        return "content" not in record and ("observations" in record or "relationtype" in record)

    def read(self, record: Record) -> Iterator[Record]:
        if "observations" in record:
            subject = get_name(record, "name")
            predicates = validate_value(list[Text], record["observations"] or [], "observations")
        else:
            subject, target = get_name(record, "from"), get_name(record, "to")
            relation = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", get_name(record, "relationtype")).lower()
            relation = relation if starts_with_verb(relation) else f"is {relation}"
            predicates = [f"{relation} {'the user' if self.is_owner(target) else target}"]
        is_owner = self.is_owner(subject)
        for text in filter(None, map(str.strip, predicates)):
            yield {"content": text[0].upper() + text[1:] if is_owner else attach_subject(subject, text)}

    def is_owner(self, name: str) -> bool:
        me, owner = normalize_name(self.context.options.me), normalize_name(self.context.owner)
        is_match = normalize_name(name) in ({me} if me else {owner, *SELF_NAMES})
        self.has_entities = True
        self.has_owner_entity |= is_match
        return is_match

    def finish(self) -> Iterable[Record]:
        if self.has_entities and not self.has_owner_entity:
            if me := self.context.options.me:
                raise OptionError(f"No entity matches `me`, which is {me!r}.")
            self.report.add_note("No entity has the owner's name, so all are other people. `me` names one.")
        return ()


def get_name(record: Record, key: str) -> str:
    return str(validate_value(Text, record.get(key) or None, key)).replace("_", " ").strip()
