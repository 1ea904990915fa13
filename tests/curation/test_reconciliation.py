"""Deleting, erasing, editing or forgetting a statement reverts what it caused."""

import pytest
import time_machine

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_memory, delete_truth, restore_memory
from curation.erasure import erase_conversation, erase_expired, erase_memory, erase_truth
from curation.memories import edit_memory
from curation.truths import add_truth, update_truth_metadata
from curation.undo import undo_last_revision
from curation.wording import apply_substitutions
from inference.judge import Appraisal, Failure
from memories.models import Memory
from owners.changes import ASSISTANT
from retrieval.recall import recall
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

LEEDS, BRISTOL, MOVED = "Lives in Leeds", "Lives in Bristol", "I just moved to Bristol"
DOG, WHIPPET, WHIPPET_MEMORY = "Has a dog", "Has a whippet called Pip", "My dog is a whippet called Pip"
INES, INES_MEMORY = "User's daughter is called Ines", "My daughter is called Ines"

RETRACTIONS = {
    "delete": lambda memory: delete_memory(memory, PERSON),
    "erase": erase_memory,
    "edit": lambda memory: edit_memory(memory, "My sister has a new address", PERSON),
    "forget": lambda memory: erase_conversation(memory.owner, memory.statements.get().conversation),
}


@pytest.fixture(params=RETRACTIONS)
def retract(request):
    return RETRACTIONS[request.param]


@pytest.fixture
def leeds(ada, judge):
    judge.set_comparison(LEEDS, MOVED, "supersedes", BRISTOL)
    return create_truth(ada, LEEDS, evidence="I live in Leeds")


@pytest.fixture
def dog(ada, judge):
    judge.set_comparison(DOG, WHIPPET_MEMORY, "refines", WHIPPET)
    truth = create_truth(ada, DOG, evidence="I have a dog")
    store_and_weigh(ada, WHIPPET_MEMORY, 9)
    assert get_active_truths(ada) == [WHIPPET]
    return truth


def store_and_weigh(owner, content, days_ago=5):
    memory = create_memory(owner, content, days_ago, f"conversation-{days_ago}")
    run_distillation()
    return memory


def get_prompt(owner, message):
    return recall(owner, message, count_access=False).prompt


def get_evidence_contents(truth):
    return sorted(truth.evidence.active().values_list("content", flat=True))


def test_retracting_a_replacement_restores_the_previous_text_evidence_and_date(ada, leeds, retract):
    retract(store_and_weigh(ada, MOVED))
    assert get_active_truths(ada) == [LEEDS]
    run_distillation()
    truth = refetch(leeds)
    assert (truth.content, truth.stated_at, truth.protected) == (LEEDS, leeds.stated_at, False)
    assert get_evidence_contents(truth) == ["I live in Leeds"]
    assert [(row.cause, row.after) for row in truth.revisions.in_effect()] == [("promoted", LEEDS)]
    assert "Bristol" not in get_prompt(ada, "Where do I live?")


def test_retracting_an_ending_reactivates_the_truth(ada, judge, retract):
    truth = create_truth(ada, "Smokes", evidence="I smoke")
    judge.set_comparison("Smokes", "I quit smoking", "supersedes", "")
    retract(store_and_weigh(ada, "I quit smoking"))
    assert (get_active_truths(ada), get_evidence_contents(truth)) == (["Smokes"], ["I smoke"])


def test_a_replacement_stays_until_its_last_evidence_is_retracted(ada, judge, leeds, retract):
    judge.set_comparison(BRISTOL, "Bristol is home", "confirms")
    move, confirmation = store_and_weigh(ada, MOVED, 5), store_and_weigh(ada, "Bristol is home", 3)
    retract(move)
    assert get_active_truths(ada) == [BRISTOL]
    delete_memory(confirmation, ASSISTANT)
    assert get_active_truths(ada) == [LEEDS]


@pytest.mark.parametrize("remove", [RETRACTIONS["delete"], erase_memory])
def test_removing_two_replacements_oldest_first_restores_the_original(ada, judge, leeds, remove):
    judge.set_comparison(BRISTOL, "I moved to York", "supersedes", "Lives in York")
    stated_at = leeds.stated_at
    first, second = store_and_weigh(ada, MOVED, 5), store_and_weigh(ada, "I moved to York", 3)
    remove(first)
    assert get_active_truths(ada) == ["Lives in York"]
    remove(second)
    assert (get_active_truths(ada), get_evidence_contents(leeds)) == ([LEEDS], ["I live in Leeds"])
    assert refetch(leeds).stated_at == stated_at


def test_restoring_a_deleted_statement_applies_it_again(ada, leeds):
    memory = store_and_weigh(ada, MOVED)
    assert delete_memory(memory, ASSISTANT).changed_truths == [leeds]
    restore_memory(memory, PERSON)
    run_distillation()
    assert get_active_truths(ada) == [BRISTOL]


def test_erasing_a_deleted_statement_removes_the_reverted_revision(ada, leeds):
    delete_memory(store_and_weigh(ada, MOVED), ASSISTANT)
    with time_machine.travel(get_past_time(-31)):
        erase_expired()
    assert (get_active_truths(ada), find_tables_containing("Bristol")) == ([LEEDS], [])


def test_a_text_that_the_person_stored_again_needs_no_evidence(ada, leeds, retract):
    memory = store_and_weigh(ada, MOVED)
    add_truth(ada, BRISTOL, PERSON)
    retract(memory)
    assert get_active_truths(ada) == [BRISTOL]


def test_a_tool_cannot_change_a_pinned_truth_by_deleting_its_evidence(ada, leeds):
    memory = store_and_weigh(ada, MOVED)
    update_truth_metadata(leeds, pinned=True)
    delete_memory(memory, ASSISTANT)
    with time_machine.travel(get_past_time(-31)):
        erase_expired()
    assert (get_active_truths(ada), refetch(leeds).pinned) == ([BRISTOL], True)


def test_retracting_an_accepted_change_keeps_the_pin(ada, leeds, retract):
    update_truth_metadata(leeds, pinned=True)
    memory = store_and_weigh(ada, MOVED)
    apply_resolution(Conflict.objects.get(), Action.ACCEPT, PERSON)
    retract(memory)
    assert (get_active_truths(ada), refetch(leeds).pinned) == ([LEEDS], True)
    assert not Conflict.objects.filter(status="accepted").exists()


def test_retracting_a_refinement_removes_its_detail_from_the_prompt(ada, dog, retract):
    retract(Memory.objects.get(content=WHIPPET_MEMORY))
    assert (get_active_truths(ada), refetch(dog).generation) == ([DOG], 0)
    assert "whippet" not in get_prompt(ada, "What breed is my dog?")


def test_editing_a_refinement_replaces_its_detail_and_its_revision(ada, judge, dog):
    judge.set_comparison(DOG, "My dog is a greyhound called Pip", "refines", "Has a greyhound called Pip")
    edit_memory(Memory.objects.get(content=WHIPPET_MEMORY), "My dog is a greyhound called Pip")
    assert "whippet" not in get_prompt(ada, "What breed is my dog?")
    run_distillation()
    assert [(row.after, row.evidence.get().content) for row in dog.revisions.all()] == [
        (DOG, "I have a dog"),
        ("Has a greyhound called Pip", "My dog is a greyhound called Pip"),
    ]


def test_a_later_confirmation_refines_the_truth_again(ada, judge, dog):
    judge.set_comparison(WHIPPET, "Pip is my whippet", "confirms")
    judge.set_comparison(DOG, "Pip is my whippet", "refines", WHIPPET)
    store_and_weigh(ada, "Pip is my whippet", 3)
    delete_memory(Memory.objects.get(content=WHIPPET_MEMORY), ASSISTANT)
    run_distillation()
    assert get_active_truths(ada) == [WHIPPET]


def test_erasing_the_first_evidence_removes_the_details_that_only_it_gave(ada, judge):
    truth = create_truth(ada, "Has a dog called Pip", evidence="My dog is called Pip")
    origin = truth.evidence.get()
    judge.set_comparison(truth.content, "My dog is a whippet", "refines", WHIPPET)
    judge.set_lasting("My dog is a whippet", "Has a whippet")
    store_and_weigh(ada, "My dog is a whippet")
    erase_memory(origin)
    assert find_tables_containing("called Pip") == []
    run_distillation()
    assert refetch(truth).content == "Has a whippet"


def test_retracting_a_memory_restores_the_memory_that_it_superseded(ada, judge, retract):
    judge.set_comparison("I drive a Fiat Panda", "I drive a Skoda", "contradicts", "Drives a Skoda")
    fiat, skoda = store_and_weigh(ada, "I drive a Fiat Panda", 9), store_and_weigh(ada, "I drive a Skoda")
    assert refetch(fiat).status == "superseded"
    retract(skoda)
    run_distillation()
    assert refetch(fiat).status == "active"


@pytest.mark.parametrize(
    "remove",
    [
        lambda truth: delete_truth(truth, ASSISTANT),
        erase_truth,
        lambda truth: undo_last_revision(truth, PERSON),
    ],
    ids=["delete", "erase", "undo"],
)
def test_removing_a_stored_truth_reactivates_the_truth_that_it_ended(ada, judge, leeds, remove):
    judge.set_comparison(LEEDS, "Has moved to Bath", "supersedes", "Lives in Bath")
    rival = add_truth(ada, "Has moved to Bath", ASSISTANT)
    run_distillation()
    assert refetch(leeds).status == "retired"
    remove(rival)
    run_distillation()
    assert (get_active_truths(ada), get_evidence_contents(leeds)) == ([LEEDS], ["I live in Leeds"])


def test_a_truth_follows_a_word_replacement_in_its_only_memory_at_once(ada, judge):
    truth = create_truth(ada, INES, evidence=INES_MEMORY)
    memory = edit_memory(truth.evidence.get(), "My daughter is called Inês")
    assert get_active_truths(ada) == ["User's daughter is called Inês"]
    run_distillation()
    assert [(row.cause, row.after, list(row.evidence.all())) for row in truth.revisions.all()] == [
        ("promoted", INES, []),
        ("corrected", "User's daughter is called Inês", [memory]),
    ]
    assert (refetch(truth).status, list(truth.evidence.all())) == ("active", [memory])


def test_each_truth_of_a_rewritten_memory_is_hidden_until_the_judge_rewords_it(ada, judge):
    name = create_truth(ada, INES, evidence="My daughter Ines is coeliac")
    diet = create_truth(ada, "User's daughter is coeliac", evidence="My daughter Ines is coeliac")
    content = "My daughter, Inês Maria, is coeliac"
    judge.appraisals[content] = Failure("The reply was cut off.")
    edit_memory(name.evidence.get(), content)
    assert (run_distillation()["failed"], get_active_truths(ada)) == (1, [])

    judge.appraisals[content] = Appraisal(
        True, diet.content, other_truths=("User's daughter is called Inês",)
    )
    run_distillation()
    assert get_active_truths(ada) == ["User's daughter is called Inês", "User's daughter is coeliac"]
    assert [row.cause for row in name.revisions.all()] == ["promoted", "corrected"]
    assert [row.cause for row in diet.revisions.all()] == ["promoted"]


def test_an_edit_clears_corroborations_in_both_directions(ada):
    first, second, third = (create_memory(ada, f"I have {count} hives") for count in range(3))
    first.corroborations.add(second, third)
    second.corroborations.add(third)
    edit_memory(second, "I like tea")
    assert list(Memory.corroborations.through.objects.values_list("from_memory", "to_memory")) == [
        (first.pk, third.pk)
    ]


@pytest.mark.parametrize(
    ("old_source", "new_source", "expected"),
    [
        ("My son Al is 8", "My son Ali is 9", "User's son Ali is 9"),
        ("My son Al is 8", "My son Al is not 8", None),
        ("My son Al is 8", "Her son Al is 8", None),
        ("My son Al is 8", "My son Al was 8", None),
        ("My son Al is 8 and his friend is 8", "My son Al is 8 and his friend is 9", None),
        ("My son Al is 8", r"My son \1 is 8", None),
    ],
)
def test_apply_substitutions_accepts_only_unambiguous_word_replacements(old_source, new_source, expected):
    assert apply_substitutions("User's son Al is 8", old_source, new_source) == expected
