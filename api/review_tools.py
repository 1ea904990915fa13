"""The tools with which the person reviews their memory from a chat: forgetting a subject, and conflicts."""

import uuid
from typing import Annotated

from django.db.models import Q
from django.urls import reverse
from pydantic import Field

from api.arguments import CASE_INSENSITIVE, STORABLE, Id, Limit, OptionalTruthText, build_enum_schema
from api.caller import Caller
from api.responses import ConflictResolution, ForgottenTopic, OpenConflict, OpenConflicts
from api.tool import Tool
from conflicts.lifecycle import lock_for_revision
from conflicts.models import Conflict, ConflictQuerySet
from conflicts.resolution import Action, apply_resolution
from curation.deletion import RESTORE_PERIOD
from curation.topics import MAX_IDS, delete_selection
from owners.changes import ASSISTANT
from owners.errors import InvalidRequestError, NotFoundError
from retrieval.topics import MAX_TOPIC_LENGTH, TopicItems, find_topic_items
from truths.models import Truth


class ForgetTopic(Tool):
    """Forget a whole subject or person, in two steps. With `query`, it lists the truths, memories and
    messages about it and changes nothing. Confirm with the person, then call it with `ids` to delete."""

    name = "forget_topic"
    destructive = True

    query: Annotated[str, Field(max_length=MAX_TOPIC_LENGTH), STORABLE] = Field(
        "", description='The subject: "my ex", "Dan", "my debts".'
    )
    ids: list[uuid.UUID] = Field([], max_length=MAX_IDS, description="The listed ids to delete.")

    def run(self, caller: Caller) -> ForgottenTopic:
        owner = caller.get_owner()
        if not self.ids:
            if not self.query:
                raise InvalidRequestError(
                    "Give `query` to list a subject, or `ids` from that list to delete."
                )
            items = find_topic_items(owner, self.query, caller.categories) if owner else TopicItems()
            note = "Nothing has changed. To delete, call forget_topic again with the `ids` to forget."
            return ForgottenTopic(**vars(items), note=note)
        if not owner:
            raise NotFoundError("Nothing is stored for this owner, so `ids` matches nothing.")
        selection = delete_selection(owner, self.ids, ASSISTANT, caller.categories)
        note = f"No longer recalled. The person can restore it for {RESTORE_PERIOD.days} days."
        if selection.conflicts:
            note += " The truths in `conflicts` stay until the person confirms at each review_url."
        return ForgottenTopic(
            deleted_ids=[row.pk for row in (*selection.truths, *selection.memories, *selection.messages)],
            conflicts=[serialize_conflict(conflict, caller) for conflict in selection.conflicts],
            note=note,
        )


class ListConflicts(Tool):
    """List what you are unsure about: truths that newer evidence disputes. Use it when the person asks
    whether anything needs checking, then ask them which version is right."""

    name = "list_conflicts"
    read_only = True

    limit: Limit = 20

    def run(self, caller: Caller) -> OpenConflicts:
        conflicts = get_visible_conflicts(caller).open().order_by("-strength", "pk")
        results = [serialize_conflict(conflict, caller) for conflict in conflicts[: self.limit]]
        return OpenConflicts(results=results, total_count=conflicts.count())


class ResolveConflict(Tool):
    """Settle a conflict as the person tells you to; never decide it yourself. A change to a truth that they
    pinned or wrote is refused: give them the `review_url` in the reply."""

    name = "resolve_conflict"
    destructive = True

    id: Id = Field(description="The conflict's id, from list_conflicts.")
    action: Annotated[Action, CASE_INSENSITIVE, build_enum_schema(Action)] = Field(
        description="accept: the proposal is right. reject: the truth is. "
        "keep_both: both are. merge: `content` is."
    )
    content: OptionalTruthText = Field(None, description="For merge: the text that the truth should have.")

    def run(self, caller: Caller) -> ConflictResolution:
        owner_id, action = caller.find(get_visible_conflicts(caller), self.id).owner_id, Action(self.action)
        with lock_for_revision(owner_id):
            conflict = caller.find(get_visible_conflicts(caller), self.id)
            if conflict.status == Conflict.Status.OPEN and self.changes_confirmed_truth(conflict):
                note = "Nothing has changed. The person vouches for this truth: give them the review_url."
            else:
                apply_resolution(conflict, action, ASSISTANT, self.content)
                note = "Settled."
        return ConflictResolution(
            **dict(serialize_conflict(conflict, caller)), status=conflict.status, note=note
        )

    def changes_confirmed_truth(self, conflict: Conflict) -> bool:
        is_rival_confirmed = conflict.rival is not None and conflict.rival.is_user_confirmed
        if self.action == Action.REJECT:
            return is_rival_confirmed
        if self.action == Action.KEEP_BOTH:
            return is_rival_confirmed and bool(self.content)
        return conflict.truth.is_user_confirmed or (is_rival_confirmed and self.action == Action.MERGE)


def get_visible_conflicts(caller: Caller) -> ConflictQuerySet:
    conflicts = Conflict.objects.select_related("truth", "rival").filter(owner=caller.get_owner())
    if caller.categories is None:
        return conflicts
    truths = caller.filter_by_owner(Truth.objects.all())
    return conflicts.filter(Q(rival=None) | Q(rival__in=truths), truth__in=truths)


def serialize_conflict(conflict: Conflict, caller: Caller) -> OpenConflict:
    return OpenConflict(
        id=conflict.pk,
        truth_id=conflict.truth_id,
        existing_content=conflict.existing_content,
        proposed_content=conflict.proposed_content,
        explanation=conflict.explanation,
        stated_at=conflict.stated_at,
        review_url=caller.build_url(reverse("admin:conflicts_conflict_change", args=[conflict.pk])),
    )
