import pytest
import time_machine

from curation.deletion import delete_memory, delete_truth, restore_memory, restore_truth
from curation.erasure import erase_expired
from curation.undo import undo_change, undo_last_revision, undo_revision
from memories.models import Change, Memory
from owners.changes import ASSISTANT
from owners.errors import InvalidStateError
from tests.factories import (
    PERSON,
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    get_past_time,
    refetch,
    run_distillation,
)

TARTU, GHENT, MOVED = "Lives in Tartu", "Lives in Ghent", "We moved to Ghent"


@pytest.fixture
def tartu(ada, judge):
    judge.set_comparison(TARTU, "I live in Tartu, by the river", "refines", "Lives in Tartu, by the river")
    for existing in (TARTU, "Lives in Tartu, by the river", "Home is Tartu"):
        judge.set_comparison(existing, MOVED, "supersedes", GHENT)
    return create_truth(ada, TARTU, evidence="I live in Tartu")


def get_active():
    return sorted(Memory.objects.active().values_list("content", flat=True))


def test_undoing_a_replacement_permanently_restores_the_text_and_evidence(ada, tartu):
    create_memory(ada, "Home is Tartu", 50)
    move = create_memory(ada, MOVED, 5)
    run_distillation()
    assert get_active() == [MOVED]
    undo_last_revision(tartu, PERSON)
    run_distillation()
    assert (get_active_truths(ada), get_active()) == ([TARTU], ["Home is Tartu", "I live in Tartu"])
    assert (refetch(move).status, refetch(tartu).protected) == ("retired", True)


def test_undoing_an_earlier_revision_undoes_the_later_ones(ada, tartu):
    create_memory(ada, "I live in Tartu, by the river", 9)
    create_memory(ada, MOVED, 5)
    run_distillation()
    refinement = tartu.revisions.get(cause="refined")
    undo_revision(refinement, PERSON)
    assert (get_active_truths(ada), get_active(), refetch(tartu).generation) == (
        [TARTU],
        ["I live in Tartu"],
        0,
    )
    with pytest.raises(InvalidStateError):
        undo_revision(refinement, PERSON)


def test_undoing_a_promotion_retires_the_truth_and_keeps_the_memory(ada, tartu):
    undo_last_revision(tartu, PERSON)
    assert (get_active_truths(ada), get_active()) == ([], ["I live in Tartu"])


def test_restored_memory_is_superseded_only_by_a_new_statement(ada, judge):
    judge.set_comparison("I drive a Fiat", "I drive a Skoda", "contradicts", "Drives a Skoda")
    create_memory(ada, "I drive a Fiat", 9)
    skoda = create_memory(ada, "I drive a Skoda", 5)
    run_distillation()
    undo_change(Change.objects.get())
    Memory.objects.all().requeue()
    run_distillation()
    assert len(get_active()) == 2

    assert create_memory(ada, "I drive a Skoda") == skoda
    run_distillation()
    assert get_active() == ["I drive a Skoda"]


def test_a_deleted_truth_can_be_restored_with_its_memories(ada, tartu):
    assert len(delete_truth(tartu, ASSISTANT, with_memories=True).memories) == 1
    assert (get_active_truths(ada), get_active()) == ([], [])
    restore_truth(tartu, PERSON)
    assert (get_active_truths(ada), get_active()) == ([TARTU], ["I live in Tartu"])


def test_truth_is_retired_and_restored_with_its_only_evidence(ada, tartu):
    memory = tartu.evidence.get()
    assert delete_memory(memory, ASSISTANT).truths == [tartu]
    assert get_active_truths(ada) == []
    restore_memory(memory, PERSON)
    assert get_active_truths(ada) == [TARTU]


@pytest.mark.parametrize(("days", "is_kept"), [(29.9, True), (30.1, False)])
def test_what_was_deleted_is_erased_after_thirty_days(tartu, days, is_kept):
    delete_truth(tartu, ASSISTANT, with_memories=True)
    with time_machine.travel(get_past_time(-days)):
        erase_expired()
    assert bool(find_tables_containing("Tartu")) == is_kept
