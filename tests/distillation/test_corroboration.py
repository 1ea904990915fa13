"""Statements of one fact in different words add up."""

import pytest

from inference.judge import Appraisal, Extraction, PassageAnalysis
from memories.conversations import ChatMessage, store_messages
from memories.models import Memory
from tests.factories import create_memory, create_truth, get_active_truths, run_distillation
from truths.models import Truth

FIRST, SECOND, THIRD = "as a vet I see a lot of this", "I'm the only vet here", "six years as a vet"
VET = "Is a vet"


@pytest.fixture
def vet_judge(judge):
    for text in (FIRST, SECOND, THIRD):
        judge.set_lasting(text, VET)
        for other in (FIRST, SECOND, THIRD):
            judge.set_comparison(text, other, "confirms")
    return judge


@pytest.mark.parametrize(
    ("conversations", "min_statements", "expected"),
    [("abc", 2, [VET]), ("ab", 2, [VET]), ("aa", 2, []), ("abb", 3, []), ("abc", 3, [VET])],
)
def test_different_wordings_count_once_per_conversation(
    ada, vet_judge, settings, conversations, min_statements, expected
):
    settings.IRIS_MIN_STATEMENTS = min_statements
    for index, (text, conversation) in enumerate(zip((FIRST, SECOND, THIRD), conversations, strict=False)):
        create_memory(ada, text, days_ago=30 - index, conversation=conversation)
    run_distillation()
    assert get_active_truths(ada) == expected
    assert [truth.evidence.count() for truth in Truth.objects.all()] == [len(conversations)] * len(expected)
    assert run_distillation()["judge_calls"] == 0


def test_only_the_corroborated_fact_of_a_memory_is_promoted(ada, vet_judge):
    vet_judge.appraisals[SECOND] = Appraisal(True, "Works alone", other_truths=(VET,))
    create_memory(ada, FIRST, days_ago=9, conversation="a")
    create_memory(ada, SECOND, days_ago=5, conversation="b")
    run_distillation()
    assert get_active_truths(ada) == [VET]


def test_every_member_of_a_repeated_list_is_promoted(ada, judge):
    text = "Meds:\n- levothyroxine\n- iron"
    judge.appraisals[text] = Appraisal(True, "Takes levothyroxine", other_truths=("Takes iron",))
    for conversation in "ab":
        create_memory(ada, text, conversation=conversation)
    run_distillation()
    assert get_active_truths(ada) == ["Takes iron", "Takes levothyroxine"]


def test_a_memory_that_backs_one_truth_can_give_another(ada, judge):
    first, second, truth = "my son has ADHD", "since my son's ADHD diagnosis", "User's son has ADHD"
    create_truth(ada, "Has a son")
    judge.set_comparison(first, second, "confirms")
    judge.set_comparison("Has a son", truth, "confirms", partial=True)
    for days_ago, text in ((9, first), (5, second)):
        judge.set_lasting(text, truth)
        judge.set_comparison("Has a son", text, "confirms")
        create_memory(ada, text, days_ago, conversation=text)
    run_distillation()
    assert get_active_truths(ada) == ["Has a son", truth]


def test_an_instruction_is_a_candidate_at_once(ada, judge):
    text = "remember that I take the 7:15 train"
    judge.extractions[text] = PassageAnalysis([Extraction(text, text, is_instruction=True)])
    judge.set_lasting(text, "Takes the 7:15 train")
    store_messages(ada, "a", [ChatMessage(role="user", content=text)])
    run_distillation()
    assert get_active_truths(ada) == ["Takes the 7:15 train"]


def test_an_instruction_stored_by_a_tool_is_recognized(ada, judge):
    create_memory(ada, "Always answer in metric units")
    create_memory(ada, "I keep bees")
    run_distillation()
    assert Memory.objects.get(is_instruction=True).content == "Always answer in metric units"
