import pytest

from inference.judge import Abstention, Claim, Comparison, JudgeContext, Pair, Relation
from inference.local.judge import LocalJudge


def compare(existing, new, is_truth=True):
    return LocalJudge().compare([Pair(Claim(existing, is_truth=is_truth), Claim(new))], JudgeContext("ada"))[
        0
    ]


@pytest.mark.parametrize(
    ("existing", "new", "proposal"),
    [
        ("Lives in Texas", "I just moved to Colorado", "Lives in Colorado"),
        ("Lives in Texas", "Ada moved from Texas to Colorado last week", "Lives in Colorado"),
        ("Lives in Tartu", "We've moved to Ghent", "Lives in Ghent"),
        ("Lives in Galway", "since the move to cork i barely drive", "Lives in Cork"),
        ("User's son is 8", "My son turned 9", "User's son is 9"),
        ("Works at Philips", "I just started a new job at Garmin", "Works at Garmin"),
        ("Uses Sublime", "I switched to Zed", "Uses Zed"),
        ("Smokes", "I quit smoking", "No longer smokes"),
        ("Sings in a choir", "I left the choir", ""),
    ],
)
def test_a_stated_change_supersedes(existing, new, proposal):
    verdict = compare(existing, new)
    assert (verdict.relation, verdict.sure, verdict.proposal) == (Relation.SUPERSEDES, True, proposal)


@pytest.mark.parametrize(
    ("existing", "new", "proposal"),
    [
        ("Lives in Texas", "I live in Colorado", "Lives in Colorado"),
        ("I drive a Fiat", "I drive a Skoda", "Drives a Skoda"),
        ("Loves olives", "I hate olives", "Dislikes olives"),
    ],
)
def test_a_plain_contradiction_is_sure(existing, new, proposal):
    verdict = compare(existing, new)
    assert (verdict.relation, verdict.sure, verdict.proposal) == (Relation.CONTRADICTS, True, proposal)


@pytest.mark.parametrize(
    ("existing", "new", "details"),
    [
        ("Lives in Texas", "I live in Austin, Texas", ["Austin", "Texas"]),
        ("Is a nurse", "I'm a neonatal nurse", ["neonatal nurse"]),
        ("Has a dog", "I have a poodle called Flint", ["poodle", "Flint"]),
    ],
)
def test_a_refinement_has_the_new_detail(existing, new, details):
    verdict = compare(existing, new)
    assert (verdict.relation, verdict.sure) == (Relation.REFINES, True)
    assert all(detail in verdict.proposal for detail in details)


@pytest.mark.parametrize(
    ("existing", "new"),
    [
        ("Lives in Texas", "My sister lives in Ohio"),
        ("Lives in Texas", "Bob moved to Ohio"),
        ("Lives in Texas", "Skiing in Utah this week"),
        ("Lives in Texas", "I might move to Maine one day"),
        ("Works at Philips", "I used to work at Garmin"),
        ("Has a dog", "I have a cat"),
        ("Speaks Dutch", "I speak Finnish"),
        ("User's son Theo is 8", "My son Max turned 3"),
        ("Drives a Fiat", "My car broke down on the motorway"),
        ("Lives in Graz", "Dad has moved in with us"),
        ("Has asthma", "the doctor took me off the brown inhaler"),
    ],
)
def test_a_compatible_statement_changes_nothing(existing, new):
    assert compare(existing, new).relation in (Relation.UNRELATED, Relation.CONFIRMS)


@pytest.mark.parametrize(
    ("existing", "new", "same"),
    [
        ("I live in Texas", "Home is Texas", True),
        ("I play the oboe", "Ada plays the oboe", True),
        ("I live in Austin, Texas", "I live in Texas", False),
        ("as a vet I see a lot of this", "I'm the only vet here", False),
    ],
)
def test_a_restatement_confirms(existing, new, same):
    verdict = compare(existing, new, is_truth=False)
    assert (verdict.relation, verdict.same) == (Relation.CONFIRMS, same)


@pytest.mark.parametrize(
    ("existing", "new"),
    [
        ("I have two ferrets", "I have three ferrets"),
        ("My son plays chess", "My daughter plays chess"),
        ("I ran a race on Monday", "I ran a race on Friday"),
        ("I like jazz", "I don't like jazz"),
        ("I lent Bob a book", "Bob lent me a book"),
        ("I prefer rice to pasta", "I prefer pasta to rice"),
        ("I keep bees", "I keep bees and I play the harp"),
    ],
)
def test_claims_that_differ_never_merge(existing, new):
    assert not compare(existing, new, is_truth=False).same


def test_a_memory_with_a_separate_fact_changes_only_in_part():
    assert compare("I live in Ghent and I keep bees", "We've moved to Turin", is_truth=False).partial


def test_a_compound_truth_never_loses_a_claim_unasked():
    verdict = compare("Lives in Hull and works at Aldi", "I moved to Derby")
    assert "Aldi" in verdict.proposal or not verdict.sure


def test_a_replacement_never_blends_two_names():
    assert compare("Drives a Fiat Panda", "my car is a skoda octavia").proposal != "Drives a Skoda Panda"


@pytest.mark.parametrize(
    ("existing", "new"),
    [
        ("im a qa tester at a game studio", "passed my exam, done studying forever"),
        ("i live in Regina", "moved out of residence!!"),
        ("No cashews, I'm anaphylactic", "I've a severe cashew allergy"),
    ],
)
def test_an_ending_of_something_else_is_never_a_sure_change(existing, new):
    verdict = compare(existing, new, is_truth=False)
    assert not (verdict.sure and verdict.relation in (Relation.SUPERSEDES, Relation.CONTRADICTS))


def test_another_language_gets_an_abstention():
    texts = ["Ich bin nach Berlin gezogen", "I moved to Berlin", "私はベルリンに引っ越しました"]
    assert [type(compare("Lives in Texas", text)) for text in texts] == [Abstention, Comparison, Abstention]
