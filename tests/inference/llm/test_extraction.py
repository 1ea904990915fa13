from dataclasses import replace

import pytest

from inference.judge import Extraction, Failure, JudgeContext, Passage, PassageAnalysis
from tests.fake_llm import build_faulty_responder, build_judge_responder, build_refusal

pytestmark = pytest.mark.usefixtures("accept_any_wording")


def build_conversation(*texts):
    messages = tuple(map(Passage, texts))
    return [
        replace(message, before=messages[:index], after=messages[index + 1 :])
        for index, message in enumerate(messages)
    ]


def analyze(server, judge, text, analysis):
    server.respond = build_judge_responder(extract=lambda text: analysis)
    [result] = judge.extract([Passage(text)], JudgeContext())
    return result


def test_each_conversation_is_sent_once_and_context_messages_have_no_id(server, judge):
    game = build_conversation("Let's play a game", "I open the door", "I live in the north tower", "ok")
    other = Passage("Two, both girls", "x" * 9000 + " Any children?")

    judge.extract([game[1], other, game[2]], JudgeContext())

    [request] = server.requests
    first, [second] = request.payload["conversations"]
    assert first == [
        {"text": "Let's play a game"},
        {"id": 1, "text": "I open the door"},
        {"id": 3, "text": "I live in the north tower"},
        {"text": "ok"},
    ]
    assert second["prompted_by"].endswith("Any children?") and len(second["prompted_by"]) == 600


def test_a_small_context_keeps_the_opening_and_the_nearest_messages(server):
    passages = build_conversation(*(f"<{index}> " + "word " * 100 for index in range(60)))

    server.build_judge("openai", 4096).extract([passages[40]], JudgeContext())

    [request] = server.requests
    assert all(f"<{index}>" in request.text for index in (0, 39, 40, 41))
    assert "<15>" not in request.text


def test_a_long_message_is_read_in_chunks_with_its_opening_as_context(server):
    text = "Proofread this.\n" + "A line of somebody's letter.\n" * 200 + "Also, I keep bees"
    bees = Extraction("Keeps bees", "I keep bees")

    assert analyze(server, server.build_judge("openai", 4096), text, [bees]) == PassageAnalysis([bees])
    chunks = dict.fromkeys(item["text"] for request in server.requests for item in request.items)
    assert len(chunks) > 1
    assert all("Proofread this." in request.text for request in server.requests)


def test_a_quote_must_be_in_the_message_and_is_returned_as_typed(server, judge):
    invented = [Extraction("Climbs", "a keen climber"), Extraction("Owns a tortoise", " ")]
    metric = Extraction("Wants metric units", "I'd always  want metric", is_instruction=True)

    result = analyze(server, judge, "well i’d always\nwant metric", [metric, *invented])

    assert result == PassageAnalysis([replace(metric, quote="i’d always\nwant metric")])


def test_spans_are_resolved_and_memories_inside_them_are_dropped(server, judge):
    letter = "Dear Sir, I am a retired judge and I live in Bath. I write about the bins. Yours, A. Smith"
    secret = "Keep this out of your memory: I'm in debt"
    bees = Extraction("Keeps bees", "I keep bees")
    memories = [Extraction("Lives in Bath", "I live in Bath"), bees, Extraction("Is in debt", "I'm in debt")]

    result = analyze(
        server, judge, f"{letter}\nI keep bees. {secret}", PassageAnalysis(memories, [letter], [secret])
    )

    assert result == PassageAnalysis([bees], [letter], [secret])


@pytest.mark.parametrize("field_name", ["excluded", "private"])
@pytest.mark.parametrize("span", ["the person has debts", " "])
def test_a_span_that_is_not_in_the_message_is_a_failure(server, judge, field_name, span):
    result = analyze(server, judge, "Forget that I'm in debt", PassageAnalysis(**{field_name: [span]}))

    assert isinstance(result, Failure)


@pytest.mark.parametrize("first_index", [0, 2])
def test_a_refused_message_does_not_fail_its_conversation(server, judge, first_index):
    server.respond = build_faulty_responder("<refused>", build_refusal())
    passages = build_conversation("Let's play a game", "<refused>", "I open the door", "I go in")[
        first_index:
    ]

    results = judge.extract(passages, JudgeContext())

    assert [isinstance(result, Failure) for result in results] == [p.text == "<refused>" for p in passages]
    assert "Let's play a game" in server.requests[-1].text
