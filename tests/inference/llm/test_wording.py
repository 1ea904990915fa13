"""The checks on generated wording, with the real entailment model."""

import pytest

from inference.judge import Appraisal, Claim, Comparison, Extraction, JudgeContext, Pair, Passage, Relation
from tests.fake_llm import build_judge_responder


@pytest.mark.parametrize(
    ("new_text", "relation", "proposal", "is_accepted"),
    [
        ("We've moved to Ghent", Relation.SUPERSEDES, "Lives in Ghent", True),
        ("We've moved to Ghent", Relation.SUPERSEDES, "Lives in Bruges", False),
        ("We've moved to Ghent", Relation.SUPERSEDES, "Lives in Texas", False),
        ("I live in Austin", Relation.REFINES, "Lives in Austin, Texas", True),
        ("I live in Austin", Relation.REFINES, "Lives in Dallas, Texas", False),
    ],
)
def test_an_unsupported_proposal_becomes_the_new_text_and_unsure(
    server, judge, new_text, relation, proposal, is_accepted
):
    server.respond = build_judge_responder(lambda existing, new: Comparison(relation, proposal=proposal))

    [result] = judge.compare([Pair(Claim("Lives in Texas", is_truth=True), Claim(new_text))], JudgeContext())

    assert result == Comparison(relation, sure=is_accepted, proposal=proposal if is_accepted else new_text)


@pytest.mark.parametrize("unsupported", ["Has 3 cats", "Does not have cats", "Works as a pilot"])
def test_an_unsupported_truth_becomes_the_memory_text(server, judge, unsupported):
    text = "I'm vegetarian and I have two cats"
    appraisal = Appraisal(True, "Is vegetarian", other_truths=(unsupported,))
    server.respond = build_judge_responder(appraise=lambda text: appraisal)

    [result] = judge.appraise([Claim(text)], JudgeContext())

    assert result.truths == ("Is vegetarian", text)


@pytest.mark.parametrize(
    ("passage", "content", "expected_contents"),
    [
        (Passage("I keep bees"), "Keeps bees", ["Keeps bees"]),
        (Passage("I keep bees"), "Keeps bees in Devon", ["I keep bees"]),
        (Passage("ok, thanks"), "Owns a tortoise", []),
        (Passage("ok, thanks", "You sound like a keen climber."), "Is a keen climber", []),
        (Passage("Yes, two", "Do you have children?"), "Has two children", ["Has two children"]),
        (Passage("Ich wohne seit Jahren in Köln"), "Wohnt in Köln", ["Wohnt in Köln"]),
    ],
)
def test_an_unsupported_memory_becomes_its_quote(server, judge, passage, content, expected_contents):
    server.respond = build_judge_responder(extract=lambda text: [Extraction(content, text)])

    [result] = judge.extract([passage], JudgeContext())

    assert [memory.content for memory in result.memories] == expected_contents
