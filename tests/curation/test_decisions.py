"""Undoing, restoring and resolving keep pins, dates and open conflicts, and create no identical truths."""

import pytest

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_truth, restore_truth
from curation.truths import add_truth, edit_truth, update_truth_metadata
from curation.undo import undo_last_revision
from memories.models import Memory
from owners.changes import ASSISTANT
from owners.errors import InvalidStateError
from tests.factories import PERSON, create_memory, create_truth, get_active_truths, refetch, run_distillation
from truths.models import Truth

LEEDS, BATH, BOTH = "Lives in Leeds", "Lives in Bath", "Lives in Leeds and Bath"
LEEDS_MEMORY, BATH_MEMORY = "I live in Leeds", "I live in Bath"


@pytest.fixture
def leeds(ada, judge):
    for leeds_text in (LEEDS, LEEDS_MEMORY):
        for bath_text in (BATH, BATH_MEMORY):
            judge.set_comparison(leeds_text, bath_text, "contradicts", BATH)
            judge.set_comparison(bath_text, leeds_text, "contradicts", LEEDS)
    return create_truth(ada, LEEDS, evidence=LEEDS_MEMORY)


@pytest.fixture
def conflict(ada, leeds):
    create_memory(ada, BATH_MEMORY, 3, "c1")
    run_distillation()
    return Conflict.objects.get()


@pytest.fixture
def rival_conflict(ada, leeds):
    update_truth_metadata(leeds, pinned=True)
    add_truth(ada, BATH, ASSISTANT)
    run_distillation()
    return Conflict.objects.get()


def get_recallable_contents():
    return sorted(Memory.objects.recallable().values_list("content", flat=True))


@pytest.mark.parametrize("has_previous_date", [True, False], ids=["current", "written by 0.1"])
def test_undoing_an_acceptance_restores_the_date_and_rejects_the_conflict(leeds, conflict, has_previous_date):
    stated_at = leeds.stated_at
    apply_resolution(conflict, Action.ACCEPT, PERSON)
    if not has_previous_date:
        leeds.revisions.update(stated_at_before=None)
    undo_last_revision(leeds, PERSON)
    run_distillation()
    assert (refetch(leeds).content, refetch(leeds).stated_at) == (LEEDS, stated_at)
    assert Conflict.objects.get().status == "rejected"


@pytest.mark.parametrize("side", ["truth", "rival"])
def test_undoing_a_merge_of_two_truths_restores_both_and_their_conflict(ada, rival_conflict, side):
    apply_resolution(rival_conflict, Action.MERGE, PERSON, BOTH)
    undo_last_revision(getattr(rival_conflict, side), PERSON)
    run_distillation()
    assert (get_active_truths(ada), Conflict.objects.get().status) == ([BATH, LEEDS], "open")
    assert get_recallable_contents() == [LEEDS_MEMORY]


def test_undoing_an_automatic_merge_restores_both_truths_with_their_evidence(ada, judge):
    older = create_truth(ada, "Has a dog", evidence="I have a dog")
    newer = create_truth(ada, "Has a whippet", days_ago=5, evidence="I have a whippet")
    judge.set_comparison("Has a dog", "Has a whippet", "refines", "Has a dog, a whippet")
    run_distillation()
    assert get_active_truths(ada) == ["Has a dog, a whippet"]
    undo_last_revision(older, PERSON)
    run_distillation()
    assert get_active_truths(ada) == ["Has a dog", "Has a whippet"]
    assert [truth.evidence.active().get().content for truth in (older, newer)] == [
        "I have a dog",
        "I have a whippet",
    ]


def test_undoing_a_restoration_deletes_the_truth_and_its_memories_again(ada, leeds):
    delete_truth(leeds, ASSISTANT, with_memories=True)
    restore_truth(leeds, PERSON)
    undo_last_revision(leeds, PERSON)
    assert refetch(leeds).deleted_at is not None
    assert (get_active_truths(ada), get_recallable_contents()) == ([], [])
    restore_truth(leeds, PERSON)
    assert (get_active_truths(ada), get_recallable_contents()) == ([LEEDS], [LEEDS_MEMORY])


@pytest.mark.parametrize("with_memories", [False, True])
@pytest.mark.parametrize("restore", [restore_truth, undo_last_revision])
def test_restoring_a_disputed_truth_reopens_its_conflict(ada, leeds, conflict, restore, with_memories):
    delete_truth(leeds, PERSON, with_memories)
    run_distillation()
    assert get_recallable_contents() == ([] if with_memories else [BATH_MEMORY])
    restore(leeds, PERSON)
    assert refetch(conflict).status == "open"
    run_distillation()
    assert (Conflict.objects.get().status, get_recallable_contents()) == ("open", [LEEDS_MEMORY])


@pytest.mark.parametrize(("action", "content"), [(Action.ACCEPT, None), (Action.MERGE, BOTH)])
def test_resolving_a_conflict_with_a_stored_truth_keeps_the_pin(ada, leeds, rival_conflict, action, content):
    apply_resolution(rival_conflict, action, PERSON, content)
    run_distillation()
    truth = Truth.objects.active().get()
    assert (truth, truth.content, truth.pinned) == (leeds, content or BATH, True)
    assert edit_truth(truth, "Lives in Hull", ASSISTANT).reason == "tool"


def test_undoing_the_acceptance_of_a_stored_truth_leaves_only_the_original(ada, leeds, rival_conflict):
    apply_resolution(rival_conflict, Action.ACCEPT, PERSON)
    undo_last_revision(leeds, PERSON)
    run_distillation()
    assert (get_active_truths(ada), Conflict.objects.get().status) == ([LEEDS], "rejected")


def test_a_merge_keeps_the_evidence_that_its_text_does_not_contradict(leeds, conflict):
    apply_resolution(conflict, Action.MERGE, PERSON, BOTH)
    run_distillation()
    assert sorted(leeds.evidence.active().values_list("content", flat=True)) == [BATH_MEMORY, LEEDS_MEMORY]


def test_restoring_a_truth_merges_an_identical_one_into_it(ada, leeds):
    delete_truth(leeds, PERSON)
    add_truth(ada, LEEDS.lower(), PERSON, pinned=True)
    restore_truth(leeds, PERSON)
    assert (Truth.objects.active().get(), refetch(leeds).pinned) == (leeds, True)


def test_an_edit_to_the_text_of_another_truth_is_refused(ada, leeds):
    with pytest.raises(InvalidStateError, match=str(leeds.pk)):
        edit_truth(add_truth(ada, "Keeps bees", PERSON), "lives in Leeds.", PERSON)
    assert get_active_truths(ada) == ["Keeps bees", LEEDS]
