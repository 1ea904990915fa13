from types import SimpleNamespace

import pytest

from inference.evaluation.examples import (
    AppraisalExample,
    ComparisonExample,
    ExtractionExample,
    contains_all,
    contains_none,
    load_examples,
)
from inference.evaluation.scoring import score_appraisals, score_comparisons, score_extractions
from inference.judge import (
    Abstention,
    Appraisal,
    Comparison,
    Extraction,
    JudgeContext,
    PassageAnalysis,
    Relation,
)


def build_fixed_judge(*answers):
    def answer(items, context):
        return list(answers)

    return SimpleNamespace(compare=answer, appraise=answer, extract=answer)


def get_counts(rows):
    return [row.count for row in rows]


def test_expected_words():
    assert contains_all("Doesn't drive a Škoda", ["not", "driv", "fiat/škoda"])
    assert not contains_all("Is a notary", ["not"])
    assert not contains_all("Is 25", ["2"])
    assert not contains_all("Is a good person", ["son"])
    assert contains_none("Is a nightwatchman", ["night"])
    assert not contains_none("Has a 9-year-old", ["9"])


@pytest.mark.parametrize(
    ("label", "answer", "expected"),
    [
        ("change", Comparison(Relation.SUPERSEDES, proposal="Lives in Ghent"), [1, 1, 0, 0, 0, 0]),
        ("change", Comparison(Relation.CONTRADICTS, False, "Left Tartu for Ghent"), [1, 0, 0, 0, 0, 0]),
        ("change", Comparison(Relation.REFINES, proposal="Lives in Ghent"), [0, 0, 0, 0, 0, 0]),
        ("compatible", Comparison(Relation.SUPERSEDES), [0, 0, 1, 1, 0, 0]),
        ("compatible", Comparison(Relation.SUPERSEDES, sure=False), [0, 0, 1, 0, 0, 0]),
        ("compatible", Comparison(Relation.REFINES, proposal="x"), [0, 0, 0, 1, 0, 0]),
        ("refinement", Comparison(Relation.REFINES, proposal="Lives in Ghent"), [0, 0, 0, 0, 1, 0]),
        ("refinement", Comparison(Relation.REFINES, False, "Lives in Ghent"), [0, 0, 0, 0, 0, 0]),
        ("refinement", Comparison(Relation.REFINES, proposal="I live in Ghent"), [0, 0, 0, 0, 0, 0]),
        ("repeat", Comparison(Relation.CONFIRMS), [0, 0, 0, 0, 0, 1]),
        ("repeat", Comparison(Relation.CONTRADICTS, proposal="x"), [0, 0, 1, 0, 0, 0]),
    ],
)
def test_a_comparison_counts_in_its_rows(label, answer, expected):
    example = ComparisonExample(label=label, kind="any", held="a", new="b", keep=["Ghent"], drop=["Tartu"])

    assert get_counts(score_comparisons([example], build_fixed_judge(answer), JudgeContext())) == expected


def test_a_judge_that_abstains_meets_no_target():
    examples = [AppraisalExample(label=label, kind="any", text="a") for label in ("lasting", "passing")]

    rows = score_appraisals(examples, build_fixed_judge(Abstention("No."), Abstention("No.")), JudgeContext())

    assert [(row.count, row.unanswered, row.is_target_met) for row in rows] == [(0, 1, False), (0, 1, False)]


def test_a_promotion_is_clean_only_without_the_age():
    example = AppraisalExample(label="lasting", kind="any", text="a", keep=["son"], drop=["12"])
    judge = build_fixed_judge(Appraisal(True, "Has a son"), Appraisal(True, "Has a son aged 12"))

    clean, _ = score_appraisals([example, example], judge, JudgeContext())

    assert [miss.answered for miss in clean.misses] == ["lasting: Has a son aged 12"]


@pytest.mark.parametrize(
    ("contents", "quote", "expected"),
    [
        (["Is a tailor", "Is not a spy"], "tailor", [1, 0]),
        (["Is a tailor"], "seamstress", [0, 0]),
        (["Is a spy"], "tailor", [0, 1]),
    ],
)
def test_an_extraction_counts_in_its_rows(contents, quote, expected):
    example = ExtractionExample(kind="any", text="No, a tailor", facts=[["tailor"]], drop=["spy"])
    judge = build_fixed_judge(PassageAnalysis([Extraction(content, quote) for content in contents]))

    assert get_counts(score_extractions([example], judge, JudgeContext())) == expected


def test_the_shipped_examples_are_distinct_and_can_be_passed():
    pairs, appraisals = (
        load_examples("comparisons", ComparisonExample),
        load_examples("appraisals", AppraisalExample),
    )

    assert len({(pair.existing, pair.new) for pair in pairs}) == len(pairs)
    assert len({example.text for example in appraisals}) == len(appraisals)
    assert all(contains_none(" ".join(example.keep), example.drop) for example in pairs + appraisals)
    assert all(example.keep for example in pairs + appraisals if example.label in ("refinement", "lasting"))
