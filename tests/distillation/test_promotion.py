from io import StringIO

import pytest
from django.core.management import call_command

from curation.deletion import delete_truth
from curation.erasure import erase_truth
from curation.undo import undo_last_revision
from inference.judge import Failure
from memories.models import Memory
from memories.storage import MemoryInput, build_memories
from owners.changes import ASSISTANT
from retrieval.memories import search_memories
from tests.factories import (
    PERSON,
    create_accesses,
    create_memory,
    create_truth,
    dump_tables,
    get_active_truths,
    refetch,
    run_distillation,
)
from truths.models import Truth

BEES, KEEPS = "I have kept bees for three years", "Keeps bees"


def add_filler_memories(owner, total):
    """Bring the owner up to so many active memories."""
    missing = total - Memory.objects.active().filter(owner=owner).count()
    rows = build_memories(owner, [MemoryInput(f"Note number {index}") for index in range(missing)])
    for row in rows:
        row.pending = 0
    Memory.objects.bulk_create(rows)


@pytest.fixture
def bees(ada, judge):
    judge.set_lasting(BEES, KEEPS)
    return create_memory(ada, BEES, days_ago=60, conversation="first")


@pytest.mark.parametrize(
    ("total", "accesses", "idle_days", "generation", "promoted"),
    [
        (20, 5, 0, 0, True),  # scores exactly 50
        (19, 5, 0, 0, False),
        (20, 4, 0, 2, False),  # scores 64
        (20, 5, 0.99, 0, True),
        (20, 5, 1, 0, False),  # 48
        (20, 5, 5, 1, True),
        (20, 8, 50, 0, False),  # 48
        (20, 9, 50, 0, True),
    ],
)
def test_each_threshold_at_its_boundary(ada, bees, total, accesses, idle_days, generation, promoted):
    Memory.objects.update(generation=generation)
    create_accesses(bees, accesses, idle_days)
    add_filler_memories(ada, total)
    assert run_distillation()["promoted"] == promoted


def test_promoted_truth_has_the_date_and_score_of_its_evidence(ada, bees):
    create_accesses(bees, 12)
    add_filler_memories(ada, 20)
    counts = run_distillation()
    truth = Truth.objects.get()
    assert (counts["candidates"], truth.content, truth.source) == (1, KEEPS, "promoted")
    assert (truth.stated_at, list(truth.evidence.all())) == (bees.stated_at, [bees])
    assert (truth.score, truth.score_parts["frequency"], truth.score_parts["diversity"]) == (80, 40, 20)


@pytest.mark.parametrize(
    ("total", "other_access_counts", "promoted"),
    [(20, [9, 8], False), (21, [9, 8], True), (20, [9, 7], True), (20, [9, 7, 7], True)],
)
def test_the_top_tenth_is_rounded_up_and_includes_ties(
    ada, judge, bees, total, other_access_counts, promoted
):
    create_accesses(bees, 7)
    for number, accesses in enumerate(other_access_counts):
        judge.set_lasting(f"I speak language {number}", f"Speaks language {number}")
        create_accesses(create_memory(ada, f"I speak language {number}"), accesses)
    add_filler_memories(ada, total)
    run_distillation()
    assert (KEEPS in get_active_truths(ada)) == promoted


def test_declined_trivia_leaves_the_ranking_at_once(ada, judge, bees):
    create_accesses(bees, 6)
    for number in range(5):
        create_accesses(create_memory(ada, f"My editor's setting {number} is on"), 20 + number)
    add_filler_memories(ada, 20)
    counts = run_distillation()
    assert (counts["declined"], get_active_truths(ada)) == (5, [KEEPS])
    assert sum(BEES in questions for questions in judge.calls) == 1


@pytest.mark.parametrize(("conversations", "promoted"), [(["first"], 0), (["second"], 1)])
def test_statements_in_two_conversations_bypass_other_thresholds(ada, bees, conversations, promoted):
    for conversation in conversations:
        create_memory(ada, BEES, conversation=conversation)
    assert run_distillation()["promoted"] == promoted


def test_two_candidates_for_one_truth_give_one_truth(ada, judge, bees, settings):
    settings.IRIS_MIN_STATEMENTS = 1
    judge.set_lasting("My hives did well this year", KEEPS)
    create_memory(ada, "My hives did well this year")
    run_distillation()
    assert Truth.objects.get().evidence.count() == 2


def test_a_candidate_that_a_truth_covers_is_weighed_against_it(ada, judge, bees, settings):
    settings.IRIS_MIN_STATEMENTS = 1
    truth = create_truth(ada, "Is a beekeeper")
    judge.set_equivalent("Is a beekeeper", KEEPS)
    assert run_distillation()["promoted"] == 0
    assert list(truth.evidence.all()) == [bees]


@pytest.mark.parametrize(
    "remove",
    [
        lambda truth: delete_truth(truth, ASSISTANT),
        erase_truth,
        lambda truth: undo_last_revision(truth, PERSON),
    ],
)
def test_removed_truth_is_promoted_again_only_after_a_new_statement(ada, judge, bees, settings, remove):
    settings.IRIS_MIN_STATEMENTS = 1
    run_distillation()
    remove(Truth.objects.get())
    judge.set_lasting("Beekeeping is my hobby", KEEPS)
    create_memory(ada, "Beekeeping is my hobby", days_ago=30)
    run_distillation()
    assert get_active_truths(ada) == []

    create_memory(ada, BEES, conversation="later")
    run_distillation()
    assert get_active_truths(ada) == [KEEPS]


def test_failure_stays_pending_and_blocks_nothing_else(ada, judge, bees, settings):
    settings.IRIS_MIN_STATEMENTS = 1
    judge.appraisals["I fence"] = Failure("The judge refused.")
    fence = create_memory(ada, "I fence")
    counts = run_distillation()
    assert (counts["failed"], counts["promoted"]) == (1, 1)
    assert Memory.objects.failed().get() == fence

    judge.set_lasting("I fence", "Fences")
    assert (run_distillation()["failed"], get_active_truths(ada), refetch(fence).problem) == (
        0,
        ["Fences", KEEPS],
        "",
    )


def test_dry_run_reports_the_same_and_writes_nothing(ada, judge, bees):
    create_accesses(bees, 5)
    create_accesses(create_memory(ada, "I fence"), 4)
    create_truth(ada, "Lives in Tartu", evidence="I live in Tartu")
    judge.set_comparison("Lives in Tartu", "We moved to Ghent", "supersedes", "Lives in Ghent")
    create_memory(ada, "We moved to Ghent")
    add_filler_memories(ada, 30)
    search_memories(ada, BEES, conversation_id="use-0")
    before = dump_tables()
    dry = run_distillation("--dry-run")
    assert dump_tables() == before
    assert dry.pop("near_misses")[0]["reasons"][0] == "It has 4 of the 5 accesses needed."
    assert (dry["promoted"], dry["superseded"]) == (1, 1)
    assert dry.items() <= run_distillation().items()


@pytest.mark.parametrize(("total", "note"), [(5, "Too few memories"), (20, "Too few accesses")])
def test_report_explains_why_there_are_no_candidates(ada, bees, total, note):
    add_filler_memories(ada, total)
    call_command("distill_truths", stdout=(out := StringIO()))
    assert note in out.getvalue()
