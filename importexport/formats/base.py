"""The interface of a format, and the state that the formats share during one import."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from importexport.dates import DateParser
from importexport.decoding import TextFile
from importexport.entries import Entry
from importexport.options import ImportOptions, OptionError
from importexport.records import Record, get_field
from importexport.report import Report
from importexport.values import Label, validate_value
from owners.changes import validate_owner_name
from owners.errors import InvalidRequestError, OwnerMismatchError

Input = TypeVar("Input")
Output = TypeVar("Output")


@dataclass
class ImportContext:
    owner: str  # empty if each record names its own
    options: ImportOptions
    report: Report
    dates: DateParser = field(default_factory=DateParser)  # of the current file
    owner_fields: dict[str, Record] = field(default_factory=dict)  # from an export, by owner name
    owner_spellings: dict[str, str] = field(default_factory=dict)  # by case-folded name
    key_hashes: set[int] = field(default_factory=set)

    @property
    def own_name(self) -> str:
        return f"{self.owner} {self.options.me}"

    def resolve_owner(self, record: Record) -> str:
        if (name := get_field(record, "owner")) not in (None, ""):
            name = validate_owner_name(unicodedata.normalize("NFC", validate_value(Label, name, "owner")))
            if self.owner and self.options.allowed_owners and name not in self.options.allowed_owners:
                raise OwnerMismatchError(name, self.owner)
            spelling = self.owner_spellings.setdefault(name.casefold(), name)
            if self.owner and len(self.owner_spellings) > 1:
                raise OptionError("the file holds several owners. Leave `owner` empty, or split the file.")
            # Names that differ only in case are different owners only in an export.
            if name != spelling and not self.owner and name not in self.owner_fields and "key" not in record:
                raise InvalidRequestError(f"the owner is spelt both {spelling!r} and {name!r}. Choose one.")
        if not (self.owner or name):
            raise OptionError("no owner is named. Set `owner`.")
        return self.owner or str(name)

    def register_key(self, key: tuple[str, ...]) -> bool:
        """Return whether `key` is new in this import."""
        is_new = hash(key) not in self.key_hashes
        self.key_hashes.add(hash(key))
        return is_new


class Format(ABC, Generic[Input, Output]):
    def __init__(self, context: ImportContext) -> None:
        self.context, self.report = context, context.report

    @abstractmethod
    def matches(self, data: Input, /) -> bool: ...

    @abstractmethod
    def read(self, data: Input, /) -> Iterator[Output]: ...

    def finish(self) -> Iterable[Output]:
        """Called on record formats after the last file: validate, or return deferred records."""
        return ()


FileFormat = Format[TextFile, tuple[int, object]]  # yields each item with its line number
RecordFormat = Format[Record, Record | Entry]
