"""The record kinds of the native format. Fields are derived from the models, so a new one is exported."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import Field, ForeignKey, ManyToManyField, Model

from conflicts.models import Conflict
from memories.models import Access, Change, Memory, Message, Statement
from owners.models import Receipt
from truths.models import Revision, Truth, TruthAccess

FORMAT = "iris-truths"
VERSION = 2  # version 1 called a message a "turn"
# Recomputed on import. Without `due_at`, judging waits for the next distillation.
DERIVED = {"digest", "embedding", "embedded_with", "due_at", "owner_version"}


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    model: type[Model]
    required: tuple[str, ...]
    parent: str = ""  # the link to the row whose history this is; both are imported or neither
    parts: dict[str, "Kind"] = field(default_factory=dict)  # child rows nested in this kind's record

    @cached_property
    def values(self) -> "dict[str, Field[Any, Any]]":
        """The scalar fields by record key. A field named "kind" uses the kind's name as its key."""
        return {
            self.name if column.name == "kind" else column.name: column
            for column in self.model._meta.fields
            if not (column.primary_key or column.is_relation or column.name in DERIVED)
        }

    @cached_property
    def links(self) -> "dict[str, ForeignKey[Any, Any] | ManyToManyField[Any, Any]]":
        return {
            column.name: column
            for column in self.model._meta.get_fields()
            if isinstance(column, ForeignKey | ManyToManyField) and column.name != "owner"
        }

    def get_through_table(self, name: str) -> tuple[type[Model], str, str]:
        """Return a many-to-many link's model, source column and target column."""
        link: Any = self.links[name]
        return link.remote_field.through, link.m2m_column_name(), link.m2m_reverse_name()

    @property
    def has_id(self) -> bool:
        return self.model._meta.auto_field is None


STATEMENT = Kind("statement", Statement, ("conversation", "stated_at"), "memory")
ACCESS = Kind("access", Access, ("conversation",), "memory")
MEMORY = Kind("memory", Memory, ("content",), parts={"statements": STATEMENT, "accesses": ACCESS})
TRUTH_ACCESS = Kind("access", TruthAccess, ("conversation",), "truth")
TRUTH = Kind("truth", Truth, ("content",), parts={"accesses": TRUTH_ACCESS})
MESSAGE = Kind("message", Message, ("conversation", "text", "stated_at"))
REVISION = Kind("revision", Revision, ("cause", "role", "truth"), "truth")
CONFLICT = Kind("conflict", Conflict, ("existing_content",), "truth")
CHANGE = Kind("change", Change, ("change", "memory"), "memory")
RECEIPT = Kind("receipt", Receipt, ("fingerprint",))

KINDS = {kind.name: kind for kind in (MEMORY, TRUTH, MESSAGE, REVISION, CONFLICT, CHANGE, RECEIPT)}
