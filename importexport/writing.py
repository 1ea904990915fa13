"""Writes validated entries for one owner, under that owner's lock."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model

from conflicts.models import Conflict
from importexport.batches import copy_rows, iter_batches
from importexport.entries import SOURCE_KEYS, Entry
from importexport.kinds import MEMORY, RECEIPT, TRUTH, Kind
from importexport.records import Record
from importexport.report import Report
from memories.messages import link_statements
from memories.models import Access, Memory
from memories.receipts import deduplicate_identities, find_receipts
from memories.storage import MemoryInput, get_merge_chains, save_memories
from memories.text import compute_digest
from owners.changes import Role, update_row
from owners.models import Owner, Receipt, new_id
from truths.models import Revision, Truth

ALREADY_IMPORTED = "already taken in, whether still here or edited, deleted or erased since"
BATCH_SIZE = 2000

IdPair = tuple[uuid.UUID, uuid.UUID]


def filter_new(owner: Owner, kind: Kind, entries: Sequence[Entry]) -> tuple[list[Entry], set[uuid.UUID]]:
    """Return the entries that `owner` has never had, and the receipts to record for them."""
    if kind is RECEIPT:
        by_fingerprint = {entry.fields["fingerprint"]: entry for entry in entries}
        existing = find_receipts(owner, list(by_fingerprint))
        return [entry for key, entry in by_fingerprint.items() if key not in existing], set()
    flags, receipts = deduplicate_identities(owner, [entry.identity for entry in entries if entry.identity])
    is_new = iter(flags)
    ids = [entry.id for entry in entries if entry.id and not entry.identity]
    existing = find_row_ids(owner, kind.model, ids) | find_receipts(owner, ids)
    selected = [entry for entry in entries if (next(is_new) if entry.identity else entry.id not in existing)]
    return selected, receipts


def find_row_ids(owner: Owner, model: type[Model], ids: Sequence[uuid.UUID]) -> set[uuid.UUID]:
    return set(model._base_manager.filter(owner=owner, pk__in=ids).values_list("pk", flat=True))


def find_conflict_truth(owner: Owner, conflict: Record) -> Truth | None:
    """Find a conflict's truth by its text, which a resolution may have changed to `proposed_content`."""
    truths = Truth.objects.defer_embedding().filter(owner=owner).order_by("status", "-id")
    truth = truths.filter(digest=compute_digest(conflict["existing_content"])).first()
    if not truth and conflict.get("status", Conflict.Status.OPEN) != Conflict.Status.OPEN:
        return truths.filter(digest=compute_digest(conflict.get("proposed_content", ""))).first()
    return truth


class Writer:
    def __init__(self, owner: Owner, report: Report) -> None:
        self.owner, self.report = owner, report
        # Imported verdicts take no account of existing rows, so imported rows are then judged again.
        self.has_existing_rows = any(model.objects.filter(owner=owner).exists() for model in (Memory, Truth))
        self.rows_by_file_id: dict[uuid.UUID, tuple[type[Model], uuid.UUID]] = {}
        self.duplicate_file_ids: set[uuid.UUID] = set()
        self.pending_links: dict[tuple[Kind, str], list[IdPair]] = defaultdict(list)

    def write_batch(self, kind: Kind, entries: Sequence[Entry]) -> None:
        new_entries, receipts = filter_new(self.owner, kind, entries)
        if kind is RECEIPT:
            copy_rows(Receipt, [{**entry.fields, "owner_id": self.owner.pk} for entry in new_entries])
            self.report.added[kind.name] += len(new_entries)
            return
        self.report.skipped[ALREADY_IMPORTED] += len(entries) - len(new_entries)
        if kind.parent:
            new_entries = [entry for entry in new_entries if self.attach_parent(entry)]
        receipts |= self.assign_ids(kind, new_entries)
        duplicates = self.find_duplicates(kind, new_entries) if kind.parts else {}
        inserted = [entry for entry in new_entries if entry.fields["id"] not in duplicates]
        self.insert_rows(kind, inserted)
        repeats = [(entry, pk) for entry in new_entries if (pk := duplicates.get(entry.fields["id"]))]
        if kind is MEMORY and repeats:
            self.record_repeats(repeats)
        for entry, pk in repeats:
            merge_maximums(kind, pk, entry.fields)
        receipts |= {entry.id for entry in new_entries if entry.id and entry.id in self.duplicate_file_ids}
        copy_rows(Receipt, [{"owner_id": self.owner.pk, "fingerprint": receipt} for receipt in receipts])
        self.report.added.update({kind.name: len(inserted), "repeat": len(duplicates)})

    def attach_parent(self, entry: Entry) -> bool:
        """History is imported only with its parent row, since an existing row has its own history."""
        if entry.identity:
            if not (truth := find_conflict_truth(self.owner, entry.fields)):
                self.report.skipped["conflicts about a truth that is no longer here"] += 1
                return False
            if entry.fields.get("status", Conflict.Status.OPEN) == Conflict.Status.OPEN:
                entry.fields["existing_content"] = truth.content
            entry.fields.setdefault("reason", "protected" if truth.protected else "weak")
            entry.fields["truth_id"] = truth.pk
            entry.links.pop("truth", None)
            return True
        parent = entry.kind.links[entry.kind.parent]
        [target] = entry.links.pop(parent.name)
        model, entry.fields[parent.attname] = self.rows_by_file_id.get(target, (None, None))
        if not (is_inserted := model is parent.related_model and target not in self.duplicate_file_ids):
            self.report.skipped["history of something that this import did not add"] += 1
        return is_inserted

    def assign_ids(self, kind: Kind, entries: Sequence[Entry]) -> set[uuid.UUID]:
        """A row keeps its id unless another owner has it. Return the ids that were replaced."""
        file_ids = [entry.id for entry in entries if entry.id]
        used_ids = set(kind.model._base_manager.filter(pk__in=file_ids).values_list("pk", flat=True))
        for entry in entries:
            entry.fields["id"] = entry.id if entry.id and entry.id not in used_ids else new_id()
            if entry.id:
                self.rows_by_file_id[entry.id] = kind.model, entry.fields["id"]
        return used_ids

    def find_duplicates(self, kind: Kind, entries: Sequence[Entry]) -> dict[uuid.UUID, uuid.UUID]:
        """Map the id of each entry that has an active row's text to that row's id."""
        active = [entry for entry in entries if entry.is_active]
        digests = {entry.fields["digest"] for entry in active}
        if kind is MEMORY:
            ids = {digest: chain[-1].pk for digest, chain in get_merge_chains(self.owner, digests).items()}
        else:
            truths = Truth.objects.active().filter(owner=self.owner, digest__in=digests)
            ids = dict(truths.values_list("digest", "pk"))
        duplicates = {}
        for entry in active:
            if kind is TRUTH and entry.has_history and not self.has_existing_rows:
                continue  # two truths may have the same text until they are weighed
            original_id = ids.setdefault(entry.fields["digest"], entry.fields["id"])
            if original_id != entry.fields["id"]:
                duplicates[entry.fields["id"]] = original_id
                if entry.id:
                    self.rows_by_file_id[entry.id] = kind.model, original_id
                    self.duplicate_file_ids.add(entry.id)
        return duplicates

    def insert_rows(self, kind: Kind, entries: Sequence[Entry]) -> None:
        for entry in entries:
            entry.fields["owner_id"] = self.owner.pk
            if kind.parts and self.has_existing_rows and entry.is_active:
                entry.fields["pending"] = entry.fields.get("pending") or 1
            for name, targets in entry.links.items():
                self.pending_links[kind, name] += [(entry.fields["id"], target) for target in targets]
        copy_rows(kind.model, [entry.fields for entry in entries])
        for name, part in kind.parts.items():
            rows = [
                {**row, f"{part.parent}_id": entry.fields["id"], "owner_id": self.owner.pk}
                for entry in entries
                for row in entry.parts.get(name, [])
            ]
            copy_rows(part.model, rows)
        if kind is TRUTH:
            copy_rows(Revision, [build_revision(entry.fields) for entry in entries if not entry.has_history])

    def record_repeats(self, repeats: Sequence[tuple[Entry, uuid.UUID]]) -> None:
        """Add each entry's statements and accesses to the existing memory with the same text."""
        inputs, rows, accesses = [], [], []
        for entry, pk in repeats:
            accesses += [{**row, "memory_id": pk} for row in entry.parts.get("accesses", [])]
            fields = {name: entry.fields[name] for name in ("digest", "dated")}
            for row in entry.parts["statements"]:
                source = {name: row.get(name, "") for name in SOURCE_KEYS}
                inputs.append(MemoryInput("", conversation_id=row["conversation"], **source))
                rows.append(Memory(stated_at=row["stated_at"], **fields))
        unscheduled = Memory.objects.filter(pk__in=[pk for _, pk in repeats], due_at=None)
        unscheduled_ids = list(unscheduled.values_list("pk", flat=True))
        save_memories(self.owner, inputs, rows)
        Memory.objects.filter(pk__in=unscheduled_ids).update(due_at=None)  # wait for a distillation
        Access.objects.bulk_create(
            (Access(owner=self.owner, **row) for row in accesses), ignore_conflicts=True
        )

    def write_links(self) -> None:
        """Run last, since a record may refer to a later one. A link to an erased row is dropped."""
        for (kind, name), pairs in self.pending_links.items():
            field = kind.links[name]
            for batch in iter_batches(pairs, BATCH_SIZE):
                resolved = self.resolve_links(field.related_model, batch)
                if not field.many_to_many:
                    update_foreign_keys(kind.model, field.column, resolved)
                    continue
                through, source, target = kind.get_through_table(name)
                if getattr(field.remote_field, "symmetrical", False):
                    resolved |= {(right, left) for left, right in resolved}
                rows = (through(**{source: left, target: right}) for left, right in sorted(resolved))
                through._base_manager.bulk_create(rows, ignore_conflicts=True)
        link_statements(self.owner.pk)

    def resolve_links(self, model: Any, pairs: list[IdPair]) -> set[IdPair]:
        unknown_ids = [target for _, target in pairs if target not in self.rows_by_file_id]
        existing = {pk: (model, pk) for pk in find_row_ids(self.owner, model, unknown_ids)}
        rows = ((source, existing.get(pk) or self.rows_by_file_id.get(pk)) for source, pk in pairs)
        return {(source, row[1]) for source, row in rows if row and row[0] is model and row[1] != source}


def update_foreign_keys(model: type[Model], column: str, pairs: set[IdPair]) -> None:
    """`bulk_update` takes ten times as long, and this runs under the owner's lock."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {model._meta.db_table} SET {column} = pair.target "
            "FROM unnest(%s::uuid[], %s::uuid[]) AS pair (source, target) WHERE id = pair.source",
            [[source for source, _ in pairs], [target for _, target in pairs]],
        )


def build_revision(truth: Record) -> Record:
    """Build the first revision of a truth that has no history."""
    is_promoted = truth.get("source") == Truth.Source.PROMOTED
    cause = Revision.Cause.PROMOTED if is_promoted else Revision.Cause.CREATED
    ids = {"id": new_id(), "owner_id": truth["owner_id"], "truth_id": truth["id"]}
    return {**ids, "cause": cause, "after": truth["content"], "role": Role.PERSON, "actor": "import"}


def merge_maximums(kind: Kind, pk: uuid.UUID, fields: Record) -> None:
    """A duplicate can raise a row's access totals, and a truth's pin, protection or date."""
    values = {name: fields.get(name) for name in ("carried_accesses", "carried_accessed_at")}
    if kind is TRUTH:
        values |= {name: fields.get(name) for name in ("pinned", "edited_at", "dated")}
        values["stated_at"] = fields["dated"] and fields["stated_at"]
    elif not any(values.values()):
        return
    row: Any = kind.model._base_manager.defer("embedding").get(pk=pk)
    updates = {
        name: new for name, new in values.items() if new and (not (old := getattr(row, name)) or new > old)
    }
    if kind is TRUTH and fields.get("source", Truth.Source.USER_CREATED) == Truth.Source.USER_CREATED:
        updates["source"] = Truth.Source.USER_CREATED
    update_row(row, **updates)
