"""Merging the memories that weighing linked as duplicates."""

import uuid

from django.db.models import Q

from conflicts.lifecycle import lock_for_revision
from distillation.job import BATCH_SIZE, Event, Job
from memories.merges import merge_memories
from memories.models import Memory
from truths.accesses import flush_accesses


def merge_batch(job: Job) -> bool:
    """Merge up to BATCH_SIZE groups of duplicates. Return False if there is no group."""
    links = Memory.objects.active().filter(owner=job.owner, same_as__status=Memory.Status.ACTIVE)
    groups = find_connected_components(list(links.order_by("pk").values_list("pk", "same_as")))
    # A group with a failed memory waits for that memory's retry.
    failed_ids = job.failed_ids | set(
        Memory.objects.failed().filter(owner=job.owner).values_list("pk", flat=True)
    )
    groups = [group for group in groups if group.isdisjoint(failed_ids)]
    groups_by_first_id = {min(group): group for group in groups[:BATCH_SIZE]}
    for memory in job.select_batch(
        Memory.objects.defer_embedding().filter(pk__in=groups_by_first_id).order_by("pk")
    ):
        group = groups_by_first_id[memory.pk]
        with lock_for_revision(job.owner.pk):
            # An edit or a deletion since `groups` was read removes a link.
            current_links = links.filter(Q(pk__in=group) | Q(same_as__in=group)).values_list("pk", "same_as")
            if find_connected_components(list(current_links)) != [group]:
                continue
            flush_accesses(job.owner.pk)  # before the inputs retire, so that the result gets their accesses
            inputs = list(Memory.objects.filter(pk__in=group).order_by("stated_at"))
            result = merge_memories(inputs)
        job.report([Event("merged", " + ".join(row.content for row in inputs), result.content)])
    return bool(groups)


def find_connected_components(links: list[tuple[uuid.UUID, uuid.UUID]]) -> list[set[uuid.UUID]]:
    groups: dict[uuid.UUID, set[uuid.UUID]] = {}
    for link in links:
        small, large = sorted((groups.setdefault(pk, {pk}) for pk in link), key=len)
        large |= small
        groups.update(dict.fromkeys(small, large))
    return list({id(group): group for group in groups.values()}.values())
