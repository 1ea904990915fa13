import pytest

from inference.judge import Category, Claim, JudgeContext
from inference.local.judge import LocalJudge


def appraise(text):
    return LocalJudge().appraise([Claim(text)], JudgeContext("ada"))[0]


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("User's 12-year-old son had a snow day on 10 December", "Has a son"),
        ("Vegetarian for three years, since a documentary", "Is vegetarian"),
        ("I was diagnosed with type 2 diabetes in March 2022", "Has type 2 diabetes"),
        ("My 7-year-old daughter has a peanut allergy", "User's daughter has a peanut allergy"),
        ("I've been an architect since 2009", "Is an architect"),
        ("I gave up smoking five years ago after my dad got ill", "No longer smokes"),
        ("My cat, Mochi, is 14 years old", "Has a cat named Mochi"),
        ("Ada keeps bees", "Keeps bees"),
        ("my daughter Inês starts school soon", "Has a daughter named Inês"),
    ],
)
def test_the_lasting_core_is_kept(text, truth):
    assert truth in appraise(text).truths


@pytest.mark.parametrize(
    "text",
    [
        "Fixed a null pointer bug in the checkout service yesterday",
        "I'm playing Hollow Knight this month",
        "I'm so tired today",
        "If I won the lottery I'd buy my sister a vineyard",
        "I'm a brain surgeon, just kidding",
        "I've been in Lyon for three days",
        "I might go vegan",
    ],
)
def test_a_transient_statement_is_declined_with_a_reason(text):
    appraisal = appraise(text)
    assert (appraisal.lasting, appraisal.truth) == (False, "")
    assert appraisal.explanation and text not in appraisal.explanation


def test_the_category_follows_the_truth():
    categories = [appraise(text).category for text in ("I'm allergic to kiwi", "I have two brothers")]
    assert categories == [Category.HEALTH, Category.RELATIONSHIPS]


def test_the_persons_words_stand_when_generated_wording_is_unsupported(monkeypatch):
    monkeypatch.setattr(
        "inference.local.facts.generate_facts", lambda texts: [["Lives in Paris"]] * len(texts)
    )
    assert appraise("I live in Ouagadougou").truths == ("I live in Ouagadougou",)
