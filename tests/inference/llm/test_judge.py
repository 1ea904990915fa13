import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.judge import (
    Appraisal,
    Claim,
    Comparison,
    Failure,
    JudgeContext,
    Pair,
    Passage,
    Relation,
    Usage,
)
from inference.llm import batches
from inference.llm.estimate import estimate_usage
from tests.fake_llm import (
    build_answers,
    build_error,
    build_faulty_responder,
    build_judge_responder,
    build_message,
    build_refusal,
    build_truncated_response,
)

pytestmark = pytest.mark.usefixtures("accept_any_wording")

MOVE = Pair(Claim("Lives in Tartu"), Claim("We've moved to Ghent"))
MOVED = Comparison(Relation.SUPERSEDES, proposal="Lives in Ghent", explanation="A move.")
UNRELATED = Comparison(Relation.UNRELATED)


def build_bulk_pairs(memories=50, truths=60):
    """Each memory against every truth and the four memories before it."""
    existing = [Claim(f"<truth {n}>") for n in range(truths)]
    new = [Claim(f"<memory {n}>") for n in range(memories)]
    return [Pair(other, claim) for n, claim in enumerate(new) for other in existing + new[max(0, n - 4) : n]]


def get_failed_items(items, results):
    return [item for item, result in zip(items, results, strict=True) if isinstance(result, Failure)]


def test_a_bulk_comparison_is_one_call_that_lists_each_text_once(server, judge):
    server.respond = build_judge_responder(
        lambda existing, new: MOVED if (existing, new) == ("<truth 7>", "<memory 31>") else None
    )
    pairs, context = build_bulk_pairs(), JudgeContext("Ada")

    results = judge.compare(pairs, context)

    related = {pair: result for pair, result in zip(pairs, results, strict=True) if result != UNRELATED}
    assert related == {Pair(Claim("<truth 7>"), Claim("<memory 31>")): MOVED}
    assert context.usage == Usage(1, 100, 10)
    [request] = server.requests
    assert request.text.count("<truth 7>") == request.text.count("<memory 31>") == 1
    assert request.payload["person"] == "Ada"
    assert request.items[0]["existing_ids"] == "1-60"
    assert set(request.body) == {"model", "max_tokens", "system", "messages", "output_config"}
    assert request.body["output_config"]["format"]["schema"]["additionalProperties"] is False


def test_any_texts_come_back_with_their_own_answers(server, judge):
    def build_comparison(existing, new):
        return (
            Comparison(Relation.REFINES, proposal=f"{existing}|{new}".encode().hex())
            if existing < new
            else None
        )

    server.respond = build_judge_responder(build_comparison)
    claims = st.builds(Claim, st.text(max_size=8) | st.sampled_from(['"}],"items":[', "</texts>\n", "a"]))

    @settings(max_examples=40, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.builds(Pair, claims, claims), max_size=12))
    def check_pairs(pairs):
        assert judge.compare(pairs, JudgeContext()) == [
            build_comparison(p.existing.text, p.new.text) or UNRELATED for p in pairs
        ]

    check_pairs()


def test_batches_are_bounded_by_count_and_size(server, judge):
    judge.appraise([Claim(str(n)) for n in range(130)], JudgeContext())
    judge.extract([Passage(str(n) * 5000) for n in range(3)], JudgeContext())

    assert [len(request.items) for request in server.requests] == [60, 60, 10, 2, 1]


def test_other_scripts_are_sent_and_returned_as_written(server, judge):
    server.respond = build_judge_responder(appraise=lambda text: Appraisal(True, "京都に住んでいる"))

    assert judge.appraise([Claim("京都に住んでいます")], JudgeContext()) == [
        Appraisal(True, "京都に住んでいる")
    ]
    assert "京都に住んでいます" in server.requests[0].text


def test_every_truth_of_a_list_is_returned_once(server, judge):
    appraisal = Appraisal(True, "Takes levothyroxine", other_truths=("Takes iron", "Takes  iron"))
    server.respond = build_judge_responder(appraise=lambda text: appraisal)

    [result] = judge.appraise([Claim("I take levothyroxine and iron")], JudgeContext())

    assert result.truths == ("Takes levothyroxine", "Takes iron")


def test_truths_are_marked_in_the_request(server, judge):
    judge.compare([Pair(Claim("Is a vet", is_truth=True), Claim("as a vet I see it"))], JudgeContext())

    assert [text.get("is_truth") for text in server.requests[0].payload["texts"]] == [True, None]


def test_a_fact_may_end_without_a_proposal_and_stray_flags_are_dropped(server, judge):
    server.respond = build_judge_responder(
        lambda existing, new: Comparison(Relation.SUPERSEDES, sure=False, same=True)
    )
    assert judge.compare([MOVE], JudgeContext()) == [Comparison(Relation.SUPERSEDES, sure=False)]

    verbose = Comparison(
        Relation.CONFIRMS, proposal="x", explanation="\0" + "y" * 900, partial=True, same=True
    )
    server.respond = build_judge_responder(lambda existing, new: verbose)
    assert judge.compare([MOVE], JudgeContext()) == [
        Comparison(Relation.CONFIRMS, explanation="y" * 500, partial=True)
    ]


def build_related_text(**changes):
    return {"existing_id": 1, **asdict(MOVED), **changes}


@pytest.mark.parametrize(
    "response",
    [
        build_refusal(),
        build_truncated_response(),
        build_message("Certainly!"),
        build_message(
            json.dumps({"answers": [{"id": 2, "related": []}]}), stop_reason="schema_enforcement_failed"
        ),
        build_answers(),
        build_answers({"id": 0, "related": []}),
        build_answers({"id": 2, "related": []}, {"id": 2, "related": [build_related_text()]}),
        build_answers({"id": 2, "related": [build_related_text(existing_id=-1)]}),
        build_answers({"id": 2, "related": [build_related_text(existing_id=3)]}),
        build_answers({"id": 2, "related": [build_related_text(), build_related_text(relation="confirms")]}),
        build_answers({"id": 2, "related": [build_related_text(relation="Ghent")]}),
        build_answers({"id": 2, "related": [build_related_text(sure="yes")]}),
        build_answers({"id": 2, "related": [build_related_text(relation="refines", proposal=" ")]}),
        build_answers({"id": 2, "related": [build_related_text(relation="contradicts", proposal="")]}),
        build_answers({"id": 2, "related": [build_related_text(proposal="Ghent\0")]}),
        build_answers({"id": 2, "related": [build_related_text(proposal="Ghent\ud800")]}),
        build_answers({"id": 2, "related": [build_related_text(proposal="Ghent" * 500)]}),
    ],
)
def test_an_unusable_reply_is_a_failure_and_its_tokens_are_counted(server, judge, response):
    server.respond = build_faulty_responder("Ghent", response)
    context = JudgeContext()

    [result] = judge.compare([MOVE], context)

    assert isinstance(result, Failure) and "Ghent" not in result.reason
    assert context.usage == Usage(3, 300, 30)
    server.enqueue_responses(build_answers({"id": 2, "related": [build_related_text()]}))
    assert judge.compare([MOVE], context) == [MOVED]


def test_only_the_invalid_answer_is_asked_again(server, judge):
    server.respond = build_judge_responder(appraise=lambda text: Appraisal(True, "" if text == "7" else text))
    claims = [Claim(str(n)) for n in range(20)]

    assert get_failed_items(claims, judge.appraise(claims, JudgeContext())) == [Claim("7")]
    assert [len(request.items) for request in server.requests] == [20, 1]


def test_a_transient_fault_costs_two_more_calls(server, judge):
    server.enqueue_responses(build_truncated_response())

    assert set(judge.compare(build_bulk_pairs(), JudgeContext())) == {UNRELATED}
    assert len(server.requests) == 3


@pytest.mark.parametrize("bad", ["<memory 0>", "<memory 23>", "<memory 49>", "<truth 0>", "<truth 41>"])
def test_only_the_pairs_that_contain_a_bad_text_fail(server, judge, bad):
    server.respond = build_faulty_responder(bad, build_refusal())
    pairs = build_bulk_pairs()

    results = judge.compare(pairs, JudgeContext())

    assert get_failed_items(pairs, results) == [
        pair for pair in pairs if bad in (pair.existing.text, pair.new.text)
    ]
    assert set(results) == {UNRELATED, Failure("The model refused to answer.", Claim(bad))}


@pytest.mark.parametrize("side", [MOVE.existing, MOVE.new])
def test_a_lone_pair_fails_for_the_side_that_causes_it(server, judge, side):
    server.respond = build_faulty_responder(side.text, build_refusal())

    assert judge.compare([MOVE], JudgeContext()) == [Failure("The model refused to answer.", side)]


@pytest.mark.parametrize(
    "response", [build_refusal(), build_truncated_response(), build_error(400, "<bad>"), build_error(413)]
)
def test_bad_messages_fail_alone(server, judge, response):
    server.respond = build_faulty_responder("<bad>", response)
    passages = [Passage(f"<bad> {n}" if n in (3, 17, 40) else str(n)) for n in range(50)]

    results = judge.extract(passages, JudgeContext())

    assert get_failed_items(passages, results) == [passages[3], passages[17], passages[40]]
    assert "<bad>" not in repr(results)


def test_calls_are_bounded_when_everything_fails(server, judge):
    server.respond = lambda request: build_refusal()
    pairs = build_bulk_pairs()

    assert get_failed_items(pairs, judge.compare(pairs, JudgeContext())) == pairs
    assert len(server.requests) <= batches.MAX_CALLS


def test_the_estimate_follows_the_size_of_the_import():
    small = estimate_usage(memories=1000, memory_characters=80_000)
    large = estimate_usage(memories=10_000, memory_characters=800_000)

    assert estimate_usage() == Usage()
    assert small.calls == 26
    assert 9 < large.input_tokens / small.input_tokens < 11
    assert (
        estimate_usage(turns=100, turn_characters=900_000).calls
        > estimate_usage(turns=100, turn_characters=9000).calls
    )
