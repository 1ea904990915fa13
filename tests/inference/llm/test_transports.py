import json
import logging
import traceback
from dataclasses import replace

import pytest

from inference.judge import (
    Claim,
    Comparison,
    Failure,
    JudgeContext,
    JudgeMisconfigured,
    JudgeUnavailable,
    Pair,
    Passage,
    Relation,
    Usage,
)
from inference.llm.anthropic_transport import AnthropicTransport
from inference.llm.judge import LLMJudge
from inference.llm.openai_transport import OpenAITransport
from inference.llm.tokens import estimate_tokens
from tests.fake_llm import (
    JUDGE_NAMES,
    KEY,
    FakeLLMServer,
    Response,
    build_answers,
    build_error,
    build_faulty_responder,
    build_message,
    build_refusal,
    build_truncated_response,
)

MOVE = Pair(Claim("Lives in Tartu"), Claim("We've moved to Ghent"))
UNRELATED = Comparison(Relation.UNRELATED)


@pytest.fixture(params=JUDGE_NAMES)
def judge(server, request):
    return server.build_judge(request.param)


def compare_move(judge):
    [result] = judge.compare([MOVE], JudgeContext())
    return result


@pytest.mark.parametrize(
    ("response", "expected_reason"),
    [
        (build_refusal(), "refused"),
        (build_truncated_response(), "cut off"),
        (build_message("Certainly, Ghent!"), "JSON schema"),
        (build_error(400, "Ghent"), "HTTP 400"),
        (build_error(413), "HTTP 413"),
    ],
)
def test_an_unusable_response_fails_only_its_item(server, judge, response, expected_reason):
    server.respond = build_faulty_responder("Ghent", response)

    valid, failure = judge.extract([Passage("I keep bees"), Passage("I live in Ghent")], JudgeContext())

    assert not isinstance(valid, Failure)
    assert expected_reason in failure.reason and "Ghent" not in failure.reason


@pytest.mark.parametrize("status", [408, 429, 500, 503, 529])
def test_a_transient_status_is_tried_three_times(server, judge, status):
    server.enqueue_responses(*[build_error(status)] * 5)

    with pytest.raises(JudgeUnavailable, match=str(status)):
        compare_move(judge)
    assert len(server.requests) == 3
    assert compare_move(judge) == UNRELATED


@pytest.mark.parametrize("headers", [{"retry-after": "90"}, {"retry-after": "1", "retry-after-ms": "61000"}])
def test_a_long_retry_after_is_not_retried(server, judge, headers):
    server.enqueue_responses(replace(build_error(429), headers=headers))

    with pytest.raises(JudgeUnavailable):
        compare_move(judge)
    assert len(server.requests) == 1


def test_a_timeout_or_malformed_response_is_unavailable(server, judge):
    server.enqueue_responses(Response('{"id": "ms', headers={"content-type": "application/json"}))
    with pytest.raises(JudgeUnavailable, match="malformed"):
        compare_move(judge)

    judge.transport.client.timeout, judge.transport.client.max_retries = 0.05, 0
    server.respond = lambda request: replace(build_answers(), delay=30)
    with pytest.raises(JudgeUnavailable, match="timed out"):
        compare_move(judge)


@pytest.mark.parametrize("judge_name", JUDGE_NAMES)
def test_a_stopped_server_is_unavailable(judge_name):
    with FakeLLMServer() as server:
        judge = server.build_judge(judge_name)

    with pytest.raises(JudgeUnavailable, match="could not be reached"):
        compare_move(judge)


@pytest.mark.parametrize(
    ("response", "expected_pattern"),
    [
        (build_error(401, "Ghent"), "_API_KEY"),
        (build_error(402, "Ghent"), "no credit"),
        (build_error(400, "Your credit balance\nis too low."), "_API_KEY.*credit balance is too low"),
        (build_error(403, "Ghent"), "permission"),
        (build_error(404, "Ghent"), r"_MODEL \(some-model\)"),
        (Response("Ghent", 404), "_BASE_URL"),
        (Response("", 307, {"location": "/elsewhere"}), "_BASE_URL"),
        (Response("<h1>Welcome</h1>"), "_BASE_URL"),
        (Response({"ok": True}), "_BASE_URL"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line(server, judge, response, expected_pattern):
    server.respond = lambda request: response

    with pytest.raises(JudgeMisconfigured, match=expected_pattern) as raised:
        compare_move(judge)

    assert "\n" not in str(raised.value)
    assert "Ghent" not in "".join(traceback.format_exception(raised.value))
    assert len(server.requests) <= 2


def test_credentials_in_the_environment_are_not_sent(server, monkeypatch):
    for prefix in ("ANTHROPIC", "OPENAI"):
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{prefix}_{name}", "stray")
        monkeypatch.setenv(f"{prefix}_BASE_URL", f"{server.url}/stray")
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "Authorization: Bearer stray\nX-Api-Key: stray")
    server.api_key = None
    keyless_judge = LLMJudge(OpenAITransport(f"{server.url}/v1", "some-model", 4096))

    for judge in (*map(server.build_judge, JUDGE_NAMES), keyless_judge):
        assert compare_move(judge) == UNRELATED

    assert "stray" not in repr(server.requests)
    assert AnthropicTransport(KEY, "some-model").client.base_url.host == "api.anthropic.com"
    with pytest.raises(JudgeMisconfigured, match="ANTHROPIC_API_KEY"):
        AnthropicTransport("", "some-model", server.url)


def test_debug_logging_contains_no_stored_text(judge, caplog):
    with (
        caplog.at_level(logging.DEBUG, "anthropic"),
        caplog.at_level(logging.DEBUG, "openai"),
        caplog.at_level(logging.DEBUG),
    ):
        compare_move(judge)

    assert caplog.text and "Ghent" not in caplog.text


def test_the_workspace_header_is_sent_only_if_configured(server):
    for workspace_id in ("", "wrkspc_01"):
        compare_move(LLMJudge(AnthropicTransport(KEY, "some-model", server.url, workspace_id)))

    assert [request.headers.get("anthropic-workspace-id") for request in server.requests] == [
        None,
        "wrkspc_01",
    ]


def test_an_openai_request_has_an_inlined_schema_and_zero_temperature(server):
    compare_move(server.build_judge("openai"))

    [request] = server.requests
    schema = request.body["response_format"]["json_schema"]["schema"]
    answers = schema["properties"]["answers"]
    assert request.body["temperature"] == 0
    assert "$ref" not in json.dumps(schema) and "$defs" not in schema
    assert (answers["minItems"], answers["maxItems"], answers["items"]["properties"]["id"]["enum"]) == (
        1,
        1,
        [2],
    )
    assert answers["items"]["properties"]["related"]["items"]["additionalProperties"] is False


def test_every_openai_request_fits_a_small_context(server):
    judge, context = server.build_judge("openai", context_tokens=4096), JudgeContext("Ada")
    claims = [Claim(f"{index} " + "京都に住んでいます and keeps bees. " * 3) for index in range(40)]
    messages = [Passage(f"{index} " + "Some words here. " * 20, "Why? " * 200) for index in range(12)]
    messages[5] = Passage("A line of a pasted log, 2026-01-01\n" * 300)
    passages = [
        replace(message, before=tuple(messages[:index]), after=tuple(messages[index + 1 :]))
        for index, message in enumerate(messages)
    ]

    results = [
        *judge.compare([Pair(existing, new) for new in claims[:2] for existing in claims[2:]], context),
        *judge.appraise(claims, context),
        *judge.extract(passages, context),
    ]

    assert not any(isinstance(result, Failure) for result in results)
    for request in server.requests:
        assert estimate_tokens(request.system_prompt + request.text) + request.body["max_tokens"] <= 4096
        assert request.body["max_tokens"] > 800


def test_a_text_larger_than_the_context_fails_without_a_request(server):
    [failure] = server.build_judge("openai", 4096).appraise([Claim("京" * 2000)], JudgeContext())

    assert "IRIS_OPENAI_CONTEXT_TOKENS (4,096)" in failure.reason
    assert not server.requests


def test_a_server_with_a_smaller_context_than_configured_is_reported(server):
    judge = server.build_judge("openai", 32_000)
    truncated = build_answers()
    truncated.body["usage"]["input_tokens"] = 2050
    server.enqueue_responses(build_error(400, type="exceed_context_size_error", n_ctx=4096), truncated)
    claims = [Claim(f"{index} " + "word " * 100) for index in range(40)]

    for expected in ("context of 4,096 tokens", "truncated a prompt to 2,050 tokens"):
        with pytest.raises(JudgeMisconfigured, match=f"{expected}.*IRIS_OPENAI_CONTEXT_TOKENS is 32,000"):
            judge.appraise(claims, JudgeContext())


def test_tokens_are_estimated_if_the_server_reports_none(server):
    content = json.dumps({"answers": [{"id": 2, "related": []}]})
    server.enqueue_responses(Response({"choices": [{"message": {"content": content}}]}))
    usage = Usage()

    assert server.build_judge("openai").compare([MOVE], JudgeContext(usage=usage)) == [UNRELATED]
    assert usage.input_tokens > 1000 and usage.output_tokens > 10
