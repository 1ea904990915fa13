import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from distillation.judges import get_tokens_used_today
from inference.judge import Comparison, Relation
from tests.fake_llm import FakeLLMServer, build_judge_responder

pytestmark = pytest.mark.django_db


@pytest.fixture
def server(settings):
    """A model that contradicts everything, promotes nothing and extracts nothing."""
    with FakeLLMServer(
        build_judge_responder(lambda existing, new: Comparison(Relation.CONTRADICTS, proposal="Otherwise"))
    ) as server:
        server.configure_judge(settings, "claude")
        yield server


def evaluate(*flags):
    out = StringIO()
    call_command("evaluate_judge", *flags, stdout=out)
    return out.getvalue()


def test_json_gives_each_row_and_the_cost(server):
    report = json.loads(evaluate("--json"))

    rows = {row["name"]: row for row in report["rows"]}
    noticed, alarms = rows["Real changes noticed"], rows["False alarms on compatible or repeated facts"]
    assert (noticed["share"], noticed["met"], noticed["misses"]) == (1, True, [])
    assert (alarms["share"], alarms["met"], len(alarms["misses"])) == (1, False, alarms["total"])
    assert (report["judge"], report["calls"]) == ("claude", len(server.requests))
    assert report["input_tokens"] + report["output_tokens"] == get_tokens_used_today() > 0


def test_totals_show_no_example(server):
    assert "-> contradicts: Otherwise" in evaluate()
    assert "Otherwise" not in evaluate("--totals") + evaluate("--totals", "--json")


def test_a_wrong_key_is_one_line(server, settings):
    settings.ANTHROPIC_API_KEY = "wrong"

    with pytest.raises(CommandError, match="ANTHROPIC_API_KEY"):
        evaluate()
    assert len(server.requests) == 1


def test_a_limit_samples_each_kind(server):
    evaluate("--limit=3")

    assert [(request.kind, len(request.items)) for request in server.requests] == [
        ("compare", 3),
        ("appraise", 3),
        ("extract", 3),
    ]
    with pytest.raises(CommandError, match="--limit is 0"):
        evaluate("--limit=0")
