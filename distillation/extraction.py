"""Extracting memories from pending messages, and recording each analysis."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from conflicts.lifecycle import lock_for_revision
from curation.deletion import delete_restatements
from curation.retraction import retract_statements
from distillation.claims import claim_messages
from distillation.grounding import is_grounded
from distillation.job import BATCH_SIZE, Event, Job
from distillation.windows import Target, build_targets
from inference.judge import Abstention, Extraction, Failure, MemoryType, PassageAnalysis
from memories.indexing import get_embedder_id
from memories.local_time import to_local_time
from memories.messages import delete_expired_messages, embed_messages
from memories.models import Memory, Message, Statement
from memories.passages import measure_coverage, remove_substrings
from memories.periods import estimate_expiry
from memories.redaction import replace_text
from memories.secrets import mask_secrets
from memories.storage import MemoryInput, build_memories, save_memories
from memories.text import compute_digest, strip_unstorable
from memories.tombstones import get_deletion_times

MAX_LIFETIME_DAYS = 3_650
MAX_EXCLUDED_COVERAGE = 0.5  # a quote can include a few excluded words, such as a title in quotation marks


@dataclass
class ExtractionResult:
    """A message, the judge's analysis of it, and the unsaved memories that it gives."""

    message: Message
    analysis: PassageAnalysis
    inputs: list[MemoryInput] = field(default_factory=list)
    rows: list[Memory] = field(default_factory=list)
    needs_embedding: bool = False

    def is_disowned(self, quote: str) -> bool:
        text = self.message.text
        return (
            measure_coverage(text, quote, self.analysis.private) > 0
            or measure_coverage(text, quote, self.analysis.excluded) > MAX_EXCLUDED_COVERAGE
        )


def get_pending_messages(job: Job) -> QuerySet[Message]:
    pending = Message.objects.pending_for(settings.IRIS_JUDGE).filter(job.scope(), owner=job.owner)
    failed_ids = job.failed_ids.copy()  # the weighing thread may add to it
    return pending.exclude(pk__in=failed_ids).defer("embedding").order_by("stated_at", "id")


def extract_batch(job: Job, condition: Q | None = None) -> bool:
    """Read up to BATCH_SIZE pending messages that match `condition`. Return False if there is none."""
    started_at, pending = timezone.now(), get_pending_messages(job).filter(condition or Q())
    with claim_messages(job.owner.pk, pending, BATCH_SIZE) as messages:
        if batch := job.select_batch(messages):
            extract_messages(job, batch, started_at)
    if not batch:
        delete_expired_messages(owner=job.owner)
    return bool(batch)


def extract_messages(job: Job, batch: Sequence[Message], started_at: datetime) -> None:
    results = read_targets(job, build_targets(batch), batch)
    prepare_rows(job, results, min((message.due_at for message in batch if message.due_at), default=None))
    with lock_for_revision(job.owner.pk):
        # A message that was erased or redacted during the judge call is skipped, and stays pending.
        stored = Message.objects.filter(pk__in=[result.message.pk for result in results], deleted_at=None)
        texts = {row[0]: row[1:] for row in stored.values_list("pk", "text", "prompted_by")}
        results = [
            result
            for result in results
            if texts.get(result.message.pk) == (result.message.text, result.message.prompted_by)
        ]
        retract_disowned_statements(job, results)
        memories = save_new_memories(job, results)
        delete_restatements(job.owner.pk, [memory for memory in memories if memory.created_at >= started_at])
        save_messages(results, started_at)
    job.counts["turns"] += len(results)
    job.report(Event("extracted", memory.content) for memory in memories)


def read_targets(job: Job, targets: Sequence[Target], batch: Sequence[Message]) -> list[ExtractionResult]:
    answers = job.call_judge(job.judge.extract, [target.passage for target in targets], batch)
    results: list[ExtractionResult] = []
    previous_failures: dict[str, Failure] = {}  # by conversation
    for target, answer in zip(targets, answers, strict=True):
        message = target.message
        previous_failure = previous_failures.pop(message.conversation, None)
        if isinstance(answer, Failure):
            previous_failures[message.conversation] = answer
            if not target.is_predecessor:
                job.record_failure(message, answer.reason)
        elif isinstance(answer, Abstention):
            if not target.is_predecessor:
                job.record_abstention(message, message.text)
        elif previous_failure and answer.private:
            # Removing "don't remember that" now would let the retry of its predecessor create the memory.
            job.record_failure(message, previous_failure.reason)
        else:
            result = ExtractionResult(message, answer)
            result.inputs = [
                build_memory_input(message, extraction)
                for extraction in answer.memories
                if is_grounded(extraction, target.passage)
                and not result.is_disowned(extraction.quote)
                and not measure_coverage(message.text, extraction.quote, message.quotes)
            ]
            results.append(result)
    return results


def build_memory_input(message: Message, extraction: Extraction) -> MemoryInput:
    """The quote needs no masking, because the message was masked when it was stored."""
    return MemoryInput(
        mask_secrets(strip_unstorable(extraction.content).strip()),
        extraction.type,
        extraction.category,
        stated_at=to_local_time(message.stated_at, message.utc_offset, UTC),
        conversation_id=message.conversation,
        message=message.message,
        source_id=message.pk,
        quote=extraction.quote,
        is_instruction=extraction.is_instruction,
        expires_at=derive_expiry(message, extraction),
    )


def derive_expiry(message: Message, extraction: Extraction) -> datetime | None:
    if extraction.expires_after_days is not None:
        return message.stated_at + timedelta(
            days=min(max(extraction.expires_after_days, 1), MAX_LIFETIME_DAYS)
        )
    if extraction.type != MemoryType.CONTEXT or extraction.is_instruction:
        return None
    stated_at = to_local_time(message.stated_at, message.utc_offset, message.owner.get_zone())
    return estimate_expiry(extraction.quote, stated_at)


def prepare_rows(job: Job, results: Sequence[ExtractionResult], due_at: datetime | None) -> None:
    """Compute every embedding, before the lock is taken."""
    rows = iter(build_memories(job.owner, [item for result in results for item in result.inputs]))
    for result in results:
        message = result.message
        result.rows = [next(rows) for _ in result.inputs]
        for row in result.rows:
            row.dated, row.due_at = message.dated, due_at
        excluded = [passage for passage in result.analysis.excluded if passage in message.text]
        result.needs_embedding = excluded != message.excluded or message.embedded_with != get_embedder_id()
        message.excluded = excluded
    embed_messages([result.message for result in results if result.needs_embedding])


def retract_disowned_statements(job: Job, results: Sequence[ExtractionResult]) -> None:
    """Remove the statements of an earlier analysis whose quotes are now excluded or private."""
    by_message = {
        result.message.pk: result
        for result in results
        if result.message.quotes and (result.analysis.excluded or result.analysis.private)
    }
    statements = Statement.objects.filter(source__in=by_message).values_list("pk", "source", "quote")
    retracted_ids, private_ids = [], []
    for statement_id, message_id, quote in statements:
        result = by_message[message_id]
        if measure_coverage(result.message.text, quote, result.analysis.private):
            private_ids.append(statement_id)
        elif result.is_disowned(quote):
            retracted_ids.append(statement_id)
    retract_statements(job.owner, retracted_ids, keep_reviewed=True)
    retract_statements(job.owner, private_ids, keep_reviewed=False)


def save_new_memories(job: Job, results: Sequence[ExtractionResult]) -> list[Memory]:
    """Skip each memory whose content or quote was deleted or erased after its message was written."""
    pairs = [pair for result in results for pair in zip(result.inputs, result.rows, strict=True)]
    deletion_times = get_deletion_times(
        job.owner, {digest for item, _ in pairs for digest in get_digests(item)}
    )
    pairs = [
        (memory_input, row)
        for memory_input, row in pairs
        if all(
            row.stated_at > deletion_times[digest]
            for digest in get_digests(memory_input) & deletion_times.keys()
        )
    ]
    return save_memories(job.owner, [item for item, _ in pairs], [row for _, row in pairs])


def get_digests(memory_input: MemoryInput) -> set[uuid.UUID]:
    """Includes the quote's, because a tool may have stored those words while the message was pending."""
    return {compute_digest(memory_input.content), compute_digest(memory_input.quote)}


def save_messages(results: Sequence[ExtractionResult], read_at: datetime) -> None:
    """Mark the messages as read, then remove their private passages."""
    Message.objects.filter(pk__in=[result.message.pk for result in results]).update(
        read_at=read_at, pending=0, due_at=None, attempts=0, problem="", abstained_by=""
    )
    for result in results:
        message = result.message
        fields = ["excluded", "embedding", "embedded_with"] if result.needs_embedding else []
        if result.inputs:
            message.quotes = list(dict.fromkeys([*message.quotes, *(item.quote for item in result.inputs)]))
            fields.append("quotes")
        message.save(update_fields=fields)
    for result in results:
        message, private = result.message, result.analysis.private
        if (text := remove_substrings(message.text, private)) != message.text:
            replace_text(message, text, private)
