"""Promoting candidates with lasting facts to truths."""

from dataclasses import asdict, dataclass
from datetime import datetime

from django.conf import settings

from conflicts.lifecycle import lock_for_revision
from conflicts.rejection import is_evidence_rejected
from distillation.candidates import CandidateRanking, get_exclusion_reason
from distillation.decision import AGREEING_RELATIONS, is_sure_agreement
from distillation.job import BATCH_SIZE, Event, Job, VerdictFailedError, VerdictPendingError
from distillation.outcomes.truths import apply_truth_comparison
from distillation.shortlist import MIN_SIMILARITY, compute_similarity
from inference.judge import Abstention, Appraisal, Comparison, Failure, Pair, Relation
from inference.topics import get_topics
from memories.indexing import build_index_fields
from memories.models import Memory, Statement
from memories.score import score_memory
from memories.text import normalize_text
from owners.changes import Role, update_row
from truths import changes
from truths.changes import ChangeCause
from truths.models import Revision, Truth

RETIRED_PER_CANDIDATE = 4


@dataclass(frozen=True)
class Candidate:
    memory: Memory
    appraisal: Appraisal
    drafts: list[Truth]  # unsaved, one per lasting fact
    # True if it qualifies only through its corroborations. Each fact must then be corroborated itself.
    needs_corroboration: bool


def promote_batch(job: Job) -> bool:
    """Return False if there is no candidate."""
    ranking = CandidateRanking(job.owner.pk)
    eligible = [memory for memory in ranking.get_eligible_memories() if memory.pk not in job.failed_ids]
    eligible = job.select_batch(eligible[:BATCH_SIZE])
    if not (unblocked := [memory for memory in eligible if not ranking.get_blocking_reasons(memory)]):
        return False
    # Runners-up share the call, because each declined candidate frees a slot for one of them.
    job.appraise([memory.claim for memory in eligible], unblocked)

    candidates = []
    for memory in eligible:
        if ranking.get_blocking_reasons(memory):
            continue
        appraisal = job.appraisals[memory.claim]
        if isinstance(appraisal, Failure):
            job.record_failure(memory, appraisal.reason)
        elif isinstance(appraisal, Abstention):
            job.record_abstention(memory, memory.content)
        elif appraisal.lasting:
            drafts = build_drafts(job, appraisal)
            needs_corroboration = not ranking.is_candidate_without_corroboration(memory)
            candidates.append(Candidate(memory, appraisal, drafts, needs_corroboration))
        else:
            decline_candidate(job, memory, appraisal)
            ranking.drop(memory)
    # A verbatim draft comes last, so that it yields to another memory's wording of the same fact.
    candidates.sort(
        key=lambda each: (each.appraisal.truth == each.memory.content, each.memory.as_of, each.memory.pk)
    )
    promote_candidates(job, candidates)
    return True


def decline_candidate(job: Job, memory: Memory, appraisal: Appraisal) -> None:
    unchanged = Memory.objects.filter(pk=memory.pk, content=memory.content)
    if unchanged.update(verdict=Memory.Verdict.DECLINED, verdict_reason=appraisal.explanation):
        memory.corroborations.clear()
        declined = Event("declined", memory.content, reason=appraisal.explanation)
        job.report([Event("candidates", memory.content), declined])


def build_drafts(job: Job, appraisal: Appraisal) -> list[Truth]:
    texts = appraisal.truths
    return [
        Truth(owner=job.owner, category=appraisal.category, **fields | {"topics": topics})
        for fields, topics in zip(build_index_fields(texts), get_topics(texts), strict=True)
    ]


def get_corroborations(memory: Memory) -> list[Memory]:
    return list(memory.corroborations.recallable().defer_embedding())


def promote_candidates(job: Job, candidates: list[Candidate]) -> None:
    """Compare each draft with its corroborations, the stored truths and the drafts ahead of it."""
    pairs: list[Pair] = []
    earlier_drafts: list[Truth] = []
    for candidate in candidates:
        corroborations = get_corroborations(candidate.memory)
        for draft in candidate.drafts:
            nearest_drafts = sorted(earlier_drafts, key=lambda other: -compute_similarity(other, draft))
            truths = [*find_similar_truths(job, draft), *nearest_drafts[: job.judge.shortlist_size]]
            pairs += [Pair(truth.claim, draft.claim) for truth in truths]
            pairs += [Pair(draft.claim, memory.claim, agreement_only=True) for memory in corroborations]
            earlier_drafts.append(draft)
    job.compare(pairs, [candidate.memory for candidate in candidates])

    for candidate in candidates:
        try:
            with lock_for_revision(job.owner.pk):
                events = promote_candidate(job, candidate)
            job.report(events)
        except VerdictPendingError:
            continue  # it is still a candidate in the next batch
        except VerdictFailedError as error:
            job.record_failure(candidate.memory, str(error))


def find_similar_truths(job: Job, draft: Truth) -> list[Truth]:
    truths = Truth.objects.filter(owner=job.owner, attempts=0).exclude(abstained_by=job.judge.name)
    retired = truths.filter(status=Truth.Status.RETIRED)
    return [
        *job.pools["truths"].refresh(truths.active()).find_nearest(draft, job.judge.shortlist_size),
        *job.pools["retired truths"]
        .refresh(retired)
        .find_nearest(draft, RETIRED_PER_CANDIDATE, MIN_SIMILARITY),
    ]


def reload_memory(memory: Memory) -> Memory | None:
    """Return None if the memory was edited or erased while the judge was reading."""
    return (
        Memory.objects.defer_embedding()
        .filter(pk=memory.pk, content=memory.content)
        .with_usage_status()
        .first()
    )


def promote_candidate(job: Job, candidate: Candidate) -> list[Event]:
    memory = reload_memory(candidate.memory)
    if memory is None or get_exclusion_reason(memory):
        return []
    events = [Event("candidates", memory.content)]
    corroborations = get_corroborations(memory)
    for draft in candidate.drafts:
        evidence = [memory]
        for other in corroborations:
            verdict = job.get_verdict(draft.claim, other.claim, agreement_only=True)
            if is_sure_agreement(verdict):
                evidence.append(other)
        conversation_count = (
            Statement.objects.filter(memory__in=evidence).values("conversation").distinct().count()
        )
        if not candidate.needs_corroboration or conversation_count >= settings.IRIS_MIN_STATEMENTS:
            events += promote_draft(job, candidate.appraisal, draft, evidence, conversation_count)
        if not Memory.objects.recallable().filter(pk=memory.pk).exists():
            break
    memory.corroborations.clear()
    return events


def get_removal_times(draft: Truth, equivalent_truths: list[Truth]) -> list[datetime]:
    """Return when this fact was retired, edited away or erased. Only a later statement may bring it back."""
    owner = draft.owner
    edits = Revision.objects.filter(owner=owner, before__iexact=draft.content).exclude(role=Role.SYSTEM)
    fingerprint = owner.compute_fingerprint("truth", normalize_text(draft.content))
    return [
        *(
            truth.deleted_at or truth.as_of
            for truth in equivalent_truths
            if truth.status == Truth.Status.RETIRED
        ),
        *edits.values_list("created_at", flat=True),
        *owner.receipts.filter(fingerprint=fingerprint).values_list("created_at", flat=True),
    ]


def is_same_fact(verdict: Comparison) -> bool:
    """False also for a draft that merely implies a truth, as "User's son has ADHD" implies "Has a son"."""
    return verdict.relation != Relation.UNRELATED and not (
        verdict.relation == Relation.CONFIRMS and verdict.partial
    )


def promote_draft(
    job: Job, appraisal: Appraisal, draft: Truth, evidence: list[Memory], conversation_count: int
) -> list[Event]:
    """Weigh `evidence[0]` against a truth that covers the draft, or else save the draft."""
    memory, events = evidence[0], []
    is_verbatim = draft.content == memory.content
    truths = find_similar_truths(job, draft)
    verdicts = job.get_verdicts((truth.claim for truth in truths), draft.claim)
    related = [
        (truth, verdict)
        for truth, verdict in zip(truths, verdicts, strict=True)
        if is_same_fact(verdict) or (is_verbatim and verdict.relation == Relation.CONFIRMS)
    ]
    for truth, verdict in related:
        if truth.status != Truth.Status.ACTIVE:
            continue
        if not memory.truths.filter(pk=truth.pk).exists():
            events += apply_truth_comparison(job, truth, memory, verdict)
        elif verdict.relation == Relation.REFINES and not is_verbatim:
            continue  # the truth took one fact from this memory, and the draft is a further one
        recallable = Memory.objects.recallable().filter(pk=memory.pk).exists()
        if not recallable or memory.truths.active().filter(pk=truth.pk).exists():
            return events

    equivalent = [truth for truth, verdict in related if verdict.relation in AGREEING_RELATIONS]
    was_removed = any(memory.as_of <= removed_at for removed_at in get_removal_times(draft, equivalent))
    if was_removed or any(is_evidence_rejected(truth, memory) for truth, _ in related):
        update_row(memory, verdict=Memory.Verdict.DISMISSED)
        return [
            *events,
            Event("declined", memory.content, reason="It would bring back a truth that was removed."),
        ]

    score = score_memory(memory)
    truth = changes.create_truth(
        job.owner.pk,
        draft.content,
        ChangeCause(evidence=evidence, explanation=appraisal.explanation),
        source=Truth.Source.PROMOTED,
        type=appraisal.type,
        category=appraisal.category,
        score=score.total,
        score_parts=asdict(score),
    )
    update_row(truth, topics=draft.topics)
    if conversation_count >= settings.IRIS_MIN_STATEMENTS:
        reason = f"Said in {conversation_count} conversations"
    elif memory.is_instruction:
        reason = "Given as an instruction"
    else:
        reason = f"Recalled in {memory.access_count} conversations"
    return [*events, Event("promoted", memory.content, truth.content, f"{reason}; score {score.total}.")]
