"""Recording what an import wrote, and undoing it together with everything that it caused."""

import uuid
from datetime import datetime
from typing import Any

from django.apps import apps
from django.db.models import Max, Model, QuerySet

from conflicts.lifecycle import remove_conflicts
from conflicts.models import Conflict
from curation.deletion import activate_truth
from curation.derivation import History, Retraction, RetractionKind
from curation.erasure import PERSON, remove_memories, remove_statements, unmerge_results
from curation.erasure_report import ErasureReport, run_erasure
from curation.history import remove_truth, replace_wordings
from curation.reconciliation import Reconciliation, revert_truth_effects
from importexport.models import Import
from memories.models import Access, Memory, Message, Statement
from memories.text import compute_digest
from owners.changes import reload_row, update_row
from owners.models import Owner, Receipt, new_secret
from truths.changes import Cause, ChangeCause, rewind_revisions
from truths.models import Revision, Truth, TruthAccess

MERGED_FIELDS = ("stated_at", "dated", "carried_accesses", "carried_accessed_at")
# Models with UUID keys, and the fields that an imported repeat can change on an existing row.
TRACKED_FIELDS: dict[type[Model], tuple[str, ...]] = {
    Memory: (*MERGED_FIELDS, "verdict"),
    Truth: (*MERGED_FIELDS, "pinned", "edited_at", "source"),
    Message: (),
    Conflict: (),
}
# Models with serial keys, and the lookup of their owner.
SERIAL_MODELS: dict[type[Model], str] = {
    Statement: "memory__owner",
    Access: "owner",
    TruthAccess: "truth__owner",
    Receipt: "owner",
}


def get_max_id(model: type[Model]) -> int:
    return int(model._base_manager.aggregate(max_id=Max("pk", default=0))["max_id"])


def compute_message_key(conversation: str, stated_at: datetime) -> uuid.UUID:
    """Equal for a message and the statements that are extracted from it."""
    return compute_digest(f"{conversation.encode().hex()} {stated_at.timestamp()}")


def serialize_value(value: object) -> object:
    return value.isoformat() if isinstance(value, datetime) else value


class ImportRecorder:
    """Create it before an import writes, and call `save` afterwards, under one hold of the owner's lock."""

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self.initial_rows = {model: self.read_rows(model) for model in TRACKED_FIELDS}
        self.initial_max_ids = {model: get_max_id(model) for model in SERIAL_MODELS}

    def read_rows(self, model: type[Model]) -> dict[uuid.UUID, tuple[Any, ...]]:
        rows = model._base_manager.filter(owner=self.owner).values_list("pk", *TRACKED_FIELDS[model])
        return {row[0]: row[1:] for row in rows.iterator()}

    def save(self) -> None:
        record = Import(owner=self.owner)
        for model, fields in TRACKED_FIELDS.items():
            before, after = self.initial_rows[model], self.read_rows(model)
            if inserted_ids := after.keys() - before.keys():
                record.row_ids.extend(inserted_ids)
                record.counts[model._meta.model_name] = len(inserted_ids)
            record.updates += [
                [model._meta.label, str(pk), field, serialize_value(old), serialize_value(new)]
                for pk in before.keys() & after.keys()
                for field, old, new in zip(fields, before[pk], after[pk], strict=True)
                if old != new
            ]
        messages = Message.objects.filter(owner=self.owner).values_list("pk", "conversation", "stated_at")
        record.message_keys = [
            compute_message_key(conversation, stated_at)
            for pk, conversation, stated_at in messages.iterator()
            if pk not in self.initial_rows[Message]
        ]
        for model, initial_max_id in self.initial_max_ids.items():
            record.id_ranges[model._meta.label] = [initial_max_id, get_max_id(model)]
        if record.row_ids or any(get_inserted_rows(record, model).exists() for model in SERIAL_MODELS):
            record.save()


def get_inserted_rows(record: Import, model: type[Model]) -> QuerySet[Any]:
    if model not in SERIAL_MODELS:
        return model._default_manager.filter(owner=record.owner_id, pk__in=record.row_ids)
    start, end = record.id_ranges[model._meta.label]
    return model._default_manager.filter(pk__gt=start, pk__lte=end, **{SERIAL_MODELS[model]: record.owner_id})


def undo_import(record: Import) -> ErasureReport:
    """Erase what `record` added and revert its effects. A memory that was also stated elsewhere stays."""

    def erase() -> None:
        reload_row(record)
        owner, initial_max_receipt_id = record.owner, get_max_id(Receipt)
        for label, pk, field, old, new in record.updates:  # a field that has changed since keeps its value
            apps.get_model(label).objects.filter(pk=pk, **{field: new}).update(**{field: old})
        remove_conflicts(Conflict.objects.filter(owner=owner, pk__in=record.row_ids))
        remove_truths(list(get_inserted_rows(record, Truth)))
        remove_imported_statements(record)
        for model in (Message, Access, TruthAccess, Receipt):
            get_inserted_rows(record, model).delete()
        # Removing a row leaves a receipt, which would make the next import of the file skip that row.
        owner.receipts.filter(pk__gt=initial_max_receipt_id).delete()
        if not owner.receipts.exists():  # the import may have replaced the secret with the export's
            update_row(owner, secret=new_secret())
        Import.objects.filter(pk=record.pk).delete()

    return run_erasure(record.owner_id, erase)


def remove_truths(truths: list[Truth]) -> None:
    """Remove `truths`, and restore the other truths that they reworded, ended or replaced as duplicates."""
    effects = Revision.objects.in_effect().filter(rival__in=truths).exclude(truth__in=truths)
    retirements = list(effects.filter(cause=Cause.DUPLICATE, truth__status=Truth.Status.RETIRED))
    for retirement in retirements:
        rewind_revisions(retirement.truth, [retirement], is_reverted=True)
    for rewording in effects.exclude(after=""):
        history = History.load(rewording.truth)
        if rewording in history.text_revisions[1:]:
            retraction = Retraction(RetractionKind.FORGET, PERSON)
            Reconciliation(retraction).revert_revisions(history, history.text_revisions.index(rewording))
            Revision.objects.filter(pk=rewording.pk).delete()
            replace_wordings(history.truth, {rewording.after: rewording.before})
    for truth in truths:
        truth.evidence.clear()
        revert_truth_effects(truth, PERSON)
    for truth in truths:
        remove_truth(truth, tombstone_time=None)
    for retirement in retirements:
        activate_truth(retirement.truth, Cause.REVERTED, ChangeCause(PERSON))


def remove_imported_statements(record: Import) -> None:
    """Remove the statements that `record` inserted, and those that were extracted from its messages."""
    start, end = record.id_ranges[Statement._meta.label]
    message_keys = set(record.message_keys)
    # A later merge result has copies of its inputs' statements. It is unmerged instead.
    merge_results = Memory.objects.filter(inputs__isnull=False, created_at__gt=record.created_at)
    candidates = Statement.objects.filter(memory__owner=record.owner_id, pk__gt=start)
    memory_ids_by_statement = {
        pk: memory_id
        for pk, memory_id, conversation, stated_at in candidates.exclude(
            memory__in=merge_results
        ).values_list("pk", "memory", "conversation", "stated_at")
        if pk <= end or compute_message_key(conversation, stated_at) in message_keys
    }
    unmerge_results(frozenset(memory_ids_by_statement.values()))
    remove_statements(record.owner_id, Statement.objects.filter(pk__in=memory_ids_by_statement))
    unsourced = get_inserted_rows(record, Memory).filter(statements=None)
    remove_memories(record.owner_id, unsourced, RetractionKind.FORGET, PERSON)
