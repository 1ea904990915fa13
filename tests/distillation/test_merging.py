import pytest

from curation.erasure import erase_conversation, erase_memory
from curation.memories import edit_memory
from curation.undo import undo_change
from distillation.job import Job
from distillation.merging import merge_batch
from distillation.weighing import weigh_batch
from memories.models import Change, Memory
from retrieval.memories import search_memories
from tests.factories import (
    create_accesses,
    create_memory,
    create_truth,
    find_tables_containing,
    refetch,
    run_distillation,
)
from truths.accesses import flush_accesses

OBOE, OBOIST = "I play the oboe", "I am an oboist"


@pytest.fixture
def pair(ada, judge):
    judge.set_equivalent(OBOE, OBOIST)
    return create_accesses(create_memory(ada, OBOE, 9, "a"), 3), create_accesses(
        create_memory(ada, OBOIST, 5, "b"), 2
    )


def test_merge_result_has_the_union_of_the_accesses(pair):
    assert run_distillation()["merged"] == 1
    result = Memory.objects.active().with_usage_status().get()
    assert (result.content, result.generation, result.stated_at) == (OBOIST, 1, pair[1].stated_at)
    assert (result.access_count, result.times_said) == (4, 2)  # three shared uses, and being said again
    assert {(refetch(memory).status, refetch(memory).merged_into) for memory in pair} == {("retired", result)}


def test_generation_is_capped(pair, settings):
    Memory.objects.update(generation=settings.IRIS_MAX_GENERATION)
    run_distillation()
    assert Memory.objects.active().get().generation == settings.IRIS_MAX_GENERATION


def test_confirming_is_not_enough_to_merge(pair, judge):
    judge.set_comparison(OBOE, OBOIST, "confirms")
    assert run_distillation()["merged"] == 0


def test_merge_result_replaces_its_inputs_as_evidence(ada, judge, pair):
    truth = create_truth(ada, "Plays the oboe")
    judge.set_comparison("Plays the oboe", OBOE, "confirms")
    run_distillation()
    assert truth.evidence.get() == Memory.objects.active().get()


def test_repeating_an_input_counts_for_the_result(ada, pair):
    run_distillation()
    result = create_memory(ada, OBOE, conversation="c")
    assert (result.generation, result.statements.count(), Memory.objects.count()) == (1, 3, 3)


def test_an_undone_merge_stays_undone(ada, pair):
    run_distillation()
    undo_change(Change.objects.get())
    create_memory(ada, OBOIST, conversation="c")
    run_distillation()
    assert set(Memory.objects.all()) == set(Memory.objects.active()) == set(pair)


def test_editing_an_input_edits_the_result(pair):
    run_distillation()
    edited = edit_memory(pair[0], "I play the bassoon")
    assert (Memory.objects.get(), edited.statements.count()) == (edited, 2)


def test_erasing_the_result_erases_its_inputs(pair):
    run_distillation()
    assert erase_memory(Memory.objects.active().get()).counts.memories == 3
    assert find_tables_containing("oboe") == find_tables_containing("oboist") == []


def test_erasing_one_conversation_restores_the_other_input(ada, pair):
    run_distillation()
    erase_conversation(ada, "b")
    assert list(Memory.objects.active()) == [pair[0]]
    assert find_tables_containing("oboist") == []


def test_inputs_remaining_after_an_erasure_merge_again(ada, judge, pair):
    judge.set_equivalent(OBOE, OBOIST, "The oboe is my instrument")
    create_memory(ada, "The oboe is my instrument", 2, "c")
    run_distillation()
    erase_conversation(ada, "c")
    run_distillation()
    assert Memory.objects.active().with_usage_status().get().times_said == 2


def test_unmerge_deletes_an_input_that_duplicates_an_active_memory(ada, pair):
    run_distillation()
    duplicate = edit_memory(create_memory(ada, "I play the flute"), OBOE)
    erase_memory(pair[1])
    assert list(Memory.objects.active()) == [duplicate]
    assert refetch(pair[0]).deleted_at


def test_a_recall_just_before_a_merge_counts_for_the_result(ada, pair):
    job = Job(ada)
    weigh_batch(job)
    search_memories(ada, OBOE, conversation_id="meanwhile")
    merge_batch(job)
    flush_accesses()
    assert Memory.objects.active().get().accesses.filter(conversation="meanwhile").exists()
