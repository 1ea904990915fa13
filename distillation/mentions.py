"""Finding further statements of a lasting fact in the kept messages.

A fact is often mentioned again too obliquely to be extracted ("xero doubled my bank feed"). Once the fact is
known ("Uses Xero"), the judge can confirm such a sentence, which then becomes a memory of that fact.
"""

from dataclasses import dataclass

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from distillation.decision import is_sure_agreement
from distillation.extraction import ExtractionResult, build_memory_input, save_new_memories
from distillation.job import Event, Job
from distillation.sentence_index import Sentence, SentenceIndex, load_sentence_index
from inference.judge import (
    Appraisal,
    Claim,
    Comparison,
    Extraction,
    Failure,
    Pair,
    PassageAnalysis,
)
from memories.models import Memory, Message
from memories.storage import build_memories
from owners.changes import lock_owner

# Larger than the other steps' batches, because each is followed by a ranking of all the owner's memories.
MENTION_BATCH_SIZE = 150


@dataclass(frozen=True)
class Mention:
    memory: Memory
    appraisal: Appraisal
    fact: str
    sentence: Sentence

    @property
    def pair(self) -> Pair:
        fact = Claim(self.fact, self.appraisal.category, is_truth=True)
        return Pair(fact, Claim(self.sentence.text), agreement_only=True)

    @property
    def extraction(self) -> Extraction:
        return Extraction(self.fact, self.sentence.text, self.appraisal.type, self.appraisal.category)


def find_mentions_batch(job: Job) -> bool:
    """Search for up to MENTION_BATCH_SIZE memories that back no truth. Return False if none is left."""
    index = load_sentence_index(job.owner.pk)
    if index.last_read_at is None or settings.IRIS_MIN_STATEMENTS == 1:
        return False
    unsearched = (
        Memory.objects.recallable()
        .filter(Q(mentions_searched_at=None) | Q(mentions_searched_at__lt=index.last_read_at))
        .filter(owner=job.owner, verdict="", pending=0)
        .exclude(truths__status="active")
    )
    rows = unsearched.defer_embedding().prefetch_related("statements").order_by("stated_at", "id")
    if not (memories := job.select_batch(rows[:MENTION_BATCH_SIZE])):
        return False
    mentions = find_possible_mentions(
        job, index, [memory for memory in memories if index.search(memory.content, memory)]
    )
    job.compare([mention.pair for mention in mentions], memories)
    for mention in mentions:
        if isinstance(verdict := job.verdicts.get(mention.pair), Failure):
            job.record_failure(mention.memory, verdict.reason)
    save_mentions(job, [mention for mention in mentions if is_confirmed(job.verdicts.get(mention.pair))])
    searched = Memory.objects.filter(pk__in=[memory.pk for memory in memories]).exclude(pk__in=job.failed_ids)
    searched.update(mentions_searched_at=index.last_read_at)
    return True


def find_possible_mentions(job: Job, index: SentenceIndex, memories: list[Memory]) -> list[Mention]:
    job.appraise([memory.claim for memory in memories], memories)
    mentions = []
    for memory in memories:
        appraisal = job.appraisals[memory.claim]
        if isinstance(appraisal, Failure):
            job.record_failure(memory, appraisal.reason)
        elif isinstance(appraisal, Appraisal) and appraisal.lasting:
            mentions += [
                Mention(memory, appraisal, fact, sentence)
                for fact in appraisal.truths
                for sentence in index.search(fact, memory)
            ]
    return mentions


def is_confirmed(verdict: object) -> bool:
    return isinstance(verdict, Comparison) and is_sure_agreement(verdict)


def save_mentions(job: Job, mentions: list[Mention]) -> None:
    """Store each mention as a memory with the fact's wording. Weighing links it to the first statement."""
    messages = Message.objects.filter(deleted_at=None).defer("embedding")
    sources = messages.in_bulk([mention.sentence.message_id for mention in mentions])
    mentions = [mention for mention in mentions if mention.sentence.message_id in sources]
    inputs = [build_memory_input(sources[each.sentence.message_id], each.extraction) for each in mentions]
    for mention, memory_input, row in zip(mentions, inputs, build_memories(job.owner, inputs), strict=True):
        result = ExtractionResult(
            sources[mention.sentence.message_id], PassageAnalysis(), [memory_input], [row]
        )
        with lock_owner(job.owner.pk):
            # The person may have removed or changed either side while the judge was reading.
            message = messages.filter(pk=result.message.pk, text=result.message.text).first()
            if not message or not Memory.objects.recallable().filter(
                pk=mention.memory.pk, content=mention.memory.content
            ):
                continue
            row.dated, row.due_at, row.mentions_searched_at = message.dated, timezone.now(), timezone.now()
            job.report(Event("extracted", memory.content) for memory in save_new_memories(job, [result]))
            message.quotes = list(dict.fromkeys([*message.quotes, mention.sentence.text]))
            message.save(update_fields=["quotes"])
