import pytest

from conflicts.models import Conflict
from curation.truths import add_truth, edit_truth, update_truth_metadata
from memories.models import Memory
from owners.changes import ASSISTANT
from tests.factories import (
    PERSON,
    create_accesses,
    create_memory,
    create_truth,
    get_active_truths,
    refetch,
    run_distillation,
)

TEXAS, COLORADO, AUSTIN = "Lives in Texas", "Lives in Colorado", "Lives in Austin, Texas"
MOVED, THERE, REFINING, HOME = (
    "I just moved to Colorado",
    "I live in Colorado",
    "I live in Austin, Texas",
    "Home is Texas",
)


@pytest.fixture
def texas(ada, judge):
    judge.set_comparison(TEXAS, HOME, "confirms")
    judge.set_comparison(TEXAS, REFINING, "refines", AUSTIN)
    judge.set_comparison(TEXAS, MOVED, "supersedes", COLORADO)
    judge.set_comparison(TEXAS, THERE, "contradicts", COLORADO)
    judge.set_comparison(COLORADO, THERE, "confirms")
    judge.set_comparison(COLORADO, HOME, "contradicts", TEXAS)
    return create_truth(ada, TEXAS, evidence="I live in Texas")


@pytest.mark.parametrize(
    ("statement", "pinned", "text", "generation", "backs", "conflict"),
    [
        ("My sister lives in Ohio", False, TEXAS, 0, False, None),
        ("My sister lives in Ohio", True, TEXAS, 0, False, None),
        (HOME, False, TEXAS, 0, True, None),
        (HOME, True, TEXAS, 0, True, None),
        (REFINING, False, AUSTIN, 1, True, None),
        (REFINING, True, TEXAS, 0, True, None),
        (MOVED, False, COLORADO, 0, True, None),
        (MOVED, True, TEXAS, 0, False, "protected"),
        (THERE, False, TEXAS, 0, False, "weak"),
        (THERE, True, TEXAS, 0, False, "protected"),
    ],
)
def test_each_cell_of_the_decision_table(
    ada, judge, texas, statement, pinned, text, generation, backs, conflict
):
    update_truth_metadata(texas, pinned=pinned)
    memory = create_memory(ada, statement)
    run_distillation()
    truth = refetch(texas)
    assert (truth.content, truth.generation) == (text, generation)
    assert (memory in truth.evidence.all()) == backs
    assert [row.reason for row in Conflict.objects.all()] == ([conflict] if conflict else [])

    call_count = len(judge.calls)
    again = run_distillation("--owner", "ada")
    assert len(judge.calls) == call_count
    assert not any(value for value in again.values() if isinstance(value, int))


def test_at_the_last_generation_a_refinement_is_only_evidence(ada, texas, settings):
    settings.IRIS_MAX_GENERATION = 0
    memory = create_memory(ada, REFINING)
    run_distillation()
    assert refetch(texas).content == TEXAS
    assert memory in texas.evidence.all()


def test_replaced_text_stays_only_in_history_and_can_return(ada, judge, texas):
    old = texas.evidence.get()
    move = create_memory(ada, MOVED, days_ago=10)
    assert run_distillation()["superseded"] == 1
    assert (refetch(old).status, refetch(texas).stated_at) == ("superseded", move.stated_at)
    assert [(revision.before, revision.after) for revision in texas.revisions.all()] == [
        ("", TEXAS),
        (TEXAS, COLORADO),
    ]

    judge.set_comparison(COLORADO, "I moved back to Texas", "supersedes", TEXAS)
    create_memory(ada, "I moved back to Texas", days_ago=2)
    again = create_memory(ada, "I live in Texas", days_ago=1)
    run_distillation()
    assert get_active_truths(ada) == [TEXAS]
    assert again != old
    assert (refetch(again).status, refetch(move).status) == ("active", "superseded")


@pytest.mark.parametrize("statement", [MOVED, THERE])
@pytest.mark.parametrize("pinned", [False, True])
def test_statement_before_the_latest_support_changes_nothing(ada, texas, statement, pinned):
    update_truth_metadata(texas, pinned=pinned)
    create_memory(ada, HOME, days_ago=5)
    run_distillation()
    late_arrival = create_memory(ada, statement, days_ago=20)
    run_distillation()
    assert (get_active_truths(ada), refetch(late_arrival).status) == ([TEXAS], "superseded")
    assert not Conflict.objects.exists()


def test_contradiction_auto_resolves_in_the_third_conversation(ada, texas):
    strengths = []
    for conversation in ("a", "a", "b", "c"):
        create_memory(ada, THERE, conversation=conversation)
        counts = run_distillation()
        strengths.append(Conflict.objects.get().strength)
    assert strengths == [0.2, 0.26, 0.62, 0.98]
    assert (counts["auto_resolved"], Conflict.objects.get().status) == (1, "auto_resolved")
    assert get_active_truths(ada) == [COLORADO]


def test_paraphrase_of_a_change_joins_its_conflict(ada, judge, texas):
    judge.set_comparison(TEXAS, "Home is Denver, Colorado", "contradicts", "Lives in Denver, Colorado")
    judge.set_comparison(COLORADO, "Home is Denver, Colorado", "refines", "Lives in Denver, Colorado")
    create_memory(ada, THERE, conversation="a")
    create_memory(ada, "Home is Denver, Colorado", conversation="b")
    run_distillation()
    conflict = Conflict.objects.get()
    assert (conflict.evidence.count(), conflict.strength) == (2, 0.56)
    assert [memory.content for memory in Memory.objects.recallable()] == ["I live in Texas"]


@pytest.mark.parametrize(("threshold", "status"), [(0.5, "auto_resolved"), (0.51, "open")])
def test_strength_at_its_boundary(ada, texas, settings, threshold, status):
    settings.IRIS_AUTO_RESOLVE_STRENGTH = threshold
    create_accesses(create_memory(ada, THERE), 5)
    run_distillation()
    assert Conflict.objects.get().status == status


def test_protected_truth_never_auto_resolves(ada, texas):
    update_truth_metadata(texas, pinned=True)
    for conversation in "abcde":
        create_memory(ada, THERE, conversation=conversation)
    run_distillation()
    assert (Conflict.objects.open().get().strength, get_active_truths(ada)) == (1, [TEXAS])


@pytest.mark.parametrize("relation", ["refines", "supersedes", "contradicts"])
def test_an_unsure_change_waits_for_the_person(ada, judge, texas, relation):
    judge.set_comparison(TEXAS, MOVED, relation, COLORADO, sure=False)
    for conversation in "abc":
        create_memory(ada, MOVED, conversation=conversation)
    run_distillation()
    assert (Conflict.objects.open().get().reason, get_active_truths(ada)) == ("unsure", [TEXAS])


def test_an_undated_change_waits_for_the_person(ada, texas):
    Memory.objects.filter(pk=create_memory(ada, MOVED).pk).update(dated=False)
    run_distillation()
    assert (Conflict.objects.open().get().reason, get_active_truths(ada)) == ("undated", [TEXAS])


def test_new_confirmation_makes_the_conflict_obsolete(ada, texas):
    challenger = create_memory(ada, THERE, days_ago=3)
    run_distillation()
    create_memory(ada, HOME)
    run_distillation()
    assert (Conflict.objects.get().status, refetch(challenger).status) == ("obsolete", "superseded")


def test_a_fact_that_ended_retires_its_truth(ada, judge):
    truth = create_truth(ada, "Smokes", evidence="I smoke")
    judge.set_comparison("Smokes", "I quit smoking", "supersedes", "")
    create_memory(ada, "I quit smoking")
    run_distillation()
    assert refetch(truth).status == "retired"
    assert [memory.content for memory in Memory.objects.active()] == ["I quit smoking"]


def test_a_pair_whose_truth_changed_in_the_batch_is_judged_again(ada, judge, texas):
    create_memory(ada, MOVED, days_ago=2)
    there = create_memory(ada, THERE, days_ago=1)
    run_distillation()
    assert (COLORADO, THERE) in judge.calls[1]
    assert there in texas.evidence.all()
    assert not Conflict.objects.exists()


def test_an_edit_made_while_the_judge_reads_wins(ada, judge, texas):
    create_memory(ada, MOVED)
    judge.on_call = lambda: edit_truth(refetch(texas), "Lives in Maine", PERSON)
    run_distillation()
    assert get_active_truths(ada) == ["Lives in Maine"]


@pytest.mark.parametrize("days", [(1, 1500), (1500, 1)])
def test_the_later_of_two_memories_stays_in_either_order_of_arrival(ada, judge, days):
    judge.set_comparison("I drive a Fiat", "I drive a Skoda", "contradicts", "Drives a Skoda")
    for days_ago in days:
        create_memory(ada, "I drive a Skoda" if days_ago == 1 else "I drive a Fiat", days_ago)
        run_distillation()
    assert [memory.content for memory in Memory.objects.active()] == ["I drive a Skoda"]


@pytest.mark.parametrize("doubt", [{"sure": False}, {"existing_is_event": True}, {"partial": True}])
def test_uncertain_change_supersedes_no_memory(ada, judge, doubt):
    judge.set_comparison("I drive a Fiat", "I drive a Skoda", "contradicts", "Drives a Skoda", **doubt)
    create_memory(ada, "I drive a Fiat", 9)
    create_memory(ada, "I drive a Skoda", 1)
    run_distillation()
    assert Memory.objects.active().count() == 2


def test_a_change_reaches_more_old_memories_than_one_shortlist_holds(ada, judge):
    for number in range(11):
        create_memory(ada, f"I live in Tartu, flat {number}", 50 + number)
        judge.set_comparison(
            f"I live in Tartu, flat {number}", "I live in Ghent", "contradicts", "Lives in Ghent"
        )
    create_memory(ada, "I live in Ghent")
    run_distillation()
    assert [memory.content for memory in Memory.objects.active()] == ["I live in Ghent"]


def test_new_truth_is_compared_with_existing_memories(ada, judge):
    judge.set_comparison(COLORADO, HOME, "contradicts", TEXAS)
    judge.set_comparison(COLORADO, THERE, "confirms")
    old, backing = create_memory(ada, HOME, 30), create_memory(ada, THERE, 2)
    run_distillation()
    truth = add_truth(ada, COLORADO, ASSISTANT)
    run_distillation()
    assert (refetch(old).status, list(truth.evidence.all())) == ("superseded", [backing])


def test_superseded_truth_of_a_pair_is_retired(ada, judge, texas):
    judge.set_comparison(TEXAS, "Has moved to Colorado", "supersedes", COLORADO)
    add_truth(ada, "Has moved to Colorado", ASSISTANT)
    run_distillation()
    assert get_active_truths(ada) == ["Has moved to Colorado"]
    assert not Memory.objects.active().exists()


def test_unprotected_duplicate_is_retired_and_its_evidence_transferred(ada, judge, texas):
    judge.set_equivalent(TEXAS, "Resides in Texas")
    keeper = add_truth(ada, "Resides in Texas", PERSON)
    run_distillation()
    assert get_active_truths(ada) == ["Resides in Texas"]
    assert keeper.evidence.get().content == "I live in Texas"


def test_unsupported_language_stays_pending_and_is_reported(ada, judge):
    judge.unreadable.add("Ma elan Tartus")
    memory = create_memory(ada, "Ma elan Tartus")
    assert (run_distillation()["abstained"], run_distillation()["abstained"]) == (1, 0)
    assert Memory.objects.pending_for("claude").get() == memory


def test_one_review_for_the_diet_while_the_age_updates_itself(ada, judge):
    create_truth(ada, "Is vegan", pinned=True)
    create_truth(ada, "User's son is 8")
    judge.set_comparison("Is vegan", "I eat fish now", "supersedes", "Eats fish")
    judge.set_comparison("User's son is 8", "My son turned 9", "supersedes", "User's son is 9")
    create_memory(ada, "I eat fish now")
    create_memory(ada, "My son turned 9")
    run_distillation()
    assert get_active_truths(ada) == ["Is vegan", "User's son is 9"]
    assert Conflict.objects.get().proposed_content == "Eats fish"


def test_judge_calls_never_mix_owners(ada, bob, judge):
    for number in range(20):
        create_memory(ada, f"Ada's bicycle number {number}")
        create_memory(bob, f"Bob's bicycle number {number}")
    run_distillation()
    assert len(judge.calls) == 2
    for questions in judge.calls:
        assert len({text[:3] for pair in questions for text in pair}) == 1


def test_statement_before_the_latest_support_adds_no_strength(ada, texas):
    for conversation, days_ago in [("a", 300), ("b", 200), ("c", 0)]:
        create_memory(ada, THERE, days_ago, conversation)
    run_distillation()
    assert (get_active_truths(ada), Conflict.objects.get().strength) == ([TEXAS], 0.26)


def test_detail_from_before_a_change_does_not_refine_the_new_text(ada, judge, texas):
    judge.set_comparison(COLORADO, "I live in Denver", "refines", "Lives in Denver, Colorado")
    create_memory(ada, MOVED, 5)
    run_distillation()
    create_memory(ada, "I live in Denver", 900)
    run_distillation()
    assert get_active_truths(ada) == [COLORADO]


def test_reimported_memory_is_shortlisted_by_its_topic(ada, judge):
    old, new = "TJ's home is in Texas", "TJ just moved to Colorado"
    judge.set_comparison(old, new, "supersedes", "TJ lives in Colorado")
    texas = create_memory(ada, old, 30)
    away = [-value for value in refetch(create_memory(ada, new)).embedding]
    Memory.objects.filter(pk=texas.pk).update(pending=0, topics=None, embedding=[value / 9 for value in away])
    run_distillation()
    assert refetch(texas).status == "superseded"
