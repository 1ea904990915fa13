"""Whole runs through the real SDK, against a fake server."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from io import StringIO
from itertools import product

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone

from distillation.judges import get_tokens_used_today
from distillation.models import Run
from distillation.tasks import run_pending_work_inline
from inference.judge import Appraisal, Comparison, Extraction, Relation
from memories.models import Memory, Message
from memories.storage import MemoryInput, store_memory
from owners.changes import ensure_owner
from tests.fake_llm import (
    JUDGE_NAMES,
    KEY,
    FakeLLMServer,
    build_error,
    build_judge_responder,
    build_refusal,
    build_truncated_response,
)
from truths import changes
from truths.models import Truth

pytestmark = pytest.mark.django_db

VERBS = ("collect", "repair", "paint", "sell", "photograph", "study", "design", "restore", "polish", "draw")
NOUNS = ("clocks", "kites", "boats", "maps", "lamps", "drums", "chairs", "hats", "bells", "radios")
PASTIMES = [f"I {verb} {noun}" for verb, noun in product(VERBS, NOUNS)]


def compare(existing, new):
    if new.startswith("I moved to ") and existing.startswith(("Lives in ", "I moved to ")):
        proposal = new.replace("I moved to", "Lives in")
        return Comparison(Relation.SUPERSEDES, proposal=proposal, existing_is_event=existing.startswith("I "))
    return None


def appraise(text):
    return Appraisal(True, f"Likes to {text.removeprefix('I ')}")


respond_normally = build_judge_responder(compare, appraise, extract=lambda text: [Extraction(text, text)])


@pytest.fixture
def server(settings, request):
    with FakeLLMServer(respond_normally) as server:
        server.configure_judge(settings, getattr(request, "param", "claude"))
        yield server


with_each_transport = pytest.mark.parametrize("server", JUDGE_NAMES, indirect=True)


@pytest.fixture
def ada():
    return ensure_owner("ada")


def store_memories(owner, *texts):
    return [store_memory(owner, MemoryInput(text)) for text in texts]


def store_messages(owner, *texts):
    for text in texts:
        Message.objects.create(
            owner=owner, conversation="c1", text=text, stated_at=timezone.now(), due_at=timezone.now()
        )


def create_old_truth(owner, text):
    truth = changes.create_truth(owner.pk, text, changes.ChangeCause(), source=Truth.Source.PROMOTED)
    Truth.objects.filter(pk=truth.pk).update(stated_at=timezone.now() - timedelta(days=365))


def add_accesses(memories):
    rows = Memory.objects.filter(pk__in=[memory.pk for memory in memories])
    rows.update(carried_accesses=9, carried_accessed_at=timezone.now())


def run_distillation(*flags):
    """The counts, and under "exit" the line that a failing run ends with."""
    stdout, error_message = StringIO(), None
    try:
        call_command("distill_truths", "--json", *flags, stdout=stdout)
    except CommandError as failure:
        error_message = str(failure)
    return {**json.loads(stdout.getvalue()), "exit": error_message}


def get_contents(rows):
    return sorted(rows.values_list("content", flat=True))


def test_a_bulk_run_makes_at_most_one_call_per_twenty_memories(server, ada):
    create_old_truth(ada, "Lives in Tartu")
    memories = store_memories(
        ada, *PASTIMES, "I moved to Ghent", *(f"{text} on Sundays" for text in PASTIMES)
    )
    add_accesses(memories[:20])

    result = run_distillation()

    assert (result["promoted"], result["superseded"], result["exit"]) == (20, 1, None)
    assert result["judge_calls"] == len(server.requests) <= len(memories) / 20
    assert result["input_tokens"] + result["output_tokens"] == get_tokens_used_today() > 0
    assert run_distillation()["judge_calls"] == 0


def test_a_truth_that_changes_within_a_batch_is_judged_again(server, ada):
    create_old_truth(ada, "Lives in Tartu")
    store_memories(ada, "I moved to Ghent", "I moved to Porto")

    assert run_distillation()["exit"] is None

    assert get_contents(Truth.objects.active()) == ["Lives in Porto"]
    assert "Lives in Ghent" in server.requests[1].text


def test_a_chain_of_changes_does_not_cost_a_call_each(server, ada):
    create_old_truth(ada, "Lives in Tartu")
    towns = ("Ghent", "Porto", "Oslo", "Rome", "Bern", "Lima", "Kyiv", "Cork")
    for position, town in enumerate(towns):
        store_memories(ada, *PASTIMES[12 * position : 12 * position + 12], f"I moved to {town}")

    assert run_distillation()["judge_calls"] <= Memory.objects.count() / 20
    assert get_contents(Truth.objects.active()) == ["Lives in Cork"]


def test_no_prompt_or_row_holds_another_owners_text(server):
    owners = {"ada": "violet", "ben": "orange"}
    for text in PASTIMES[:20]:
        for name, colour in owners.items():
            add_accesses(store_memories(ensure_owner(name), f"{text}, {colour} ones"))
            store_messages(ensure_owner(name), f"{text}, never {colour} ones")

    assert run_distillation()["exit"] is None

    requested = {(request.payload["person"], request.kind) for request in server.requests}
    assert requested == set(product(owners, ("extract", "compare", "appraise")))
    for name, colour in owners.items():
        assert all(colour not in r.text for r in server.requests if r.payload["person"] != name)
        for model in (Memory, Truth):
            assert set(model.objects.filter(content__contains=colour).values_list("owner__name")) == {(name,)}


def test_truncated_response_is_retried_without_duplicates(server, ada):
    store_messages(ada, *PASTIMES[:3])
    server.enqueue_responses(build_truncated_response())

    assert run_distillation()["exit"] is None

    assert get_contents(Memory.objects.all()) == sorted(PASTIMES[:3])
    assert not Message.objects.pending()


@with_each_transport
def test_repeated_truncation_is_a_failure_that_can_be_retried(server, ada):
    store_messages(ada, *PASTIMES[:3])
    server.respond = lambda request: build_truncated_response()

    result = run_distillation()

    assert result["failed"] == Message.objects.failed().count() == 3
    assert "cut off" in result["exit"] and "cut off" in Run.objects.get().error
    server.respond = respond_normally
    assert run_distillation()["exit"] is None
    assert get_contents(Memory.objects.all()) == sorted(PASTIMES[:3])


@with_each_transport
def test_rate_limited_work_is_done_in_the_end_with_nothing_more_sent(server, ada):
    store_messages(ada, "I keep bees")
    server.enqueue_responses(*[build_error(429)] * 3)

    run_pending_work_inline()

    assert "429" in Message.objects.failed().get().problem
    assert not Memory.objects.exists()
    with time_machine.travel(timezone.now() + timedelta(minutes=10)):
        run_pending_work_inline()
    assert get_contents(Memory.objects.all()) == ["I keep bees"]
    assert not Message.objects.pending()


@with_each_transport
def test_a_wrong_key_stops_the_run_with_one_line(server, settings):
    server.configure_judge(settings, settings.IRIS_JUDGE, "not-the-key")
    for name in ("ada", "ben"):
        create_old_truth(ensure_owner(name), "Lives in Tartu")
        store_memories(ensure_owner(name), "I moved to Ghent")

    result = run_distillation()

    assert "_API_KEY" in result["exit"] and "\n" not in result["exit"]
    assert "not-the-key" not in repr(result)
    assert len(server.requests) == 2  # one per owner
    assert Memory.objects.pending().count() == 2
    server.configure_judge(settings, settings.IRIS_JUDGE)
    assert run_distillation()["superseded"] == 2


@pytest.mark.parametrize("position", [0, 7, 20])
@pytest.mark.parametrize("truths", [0, 1])
def test_one_refused_memory_does_not_block_its_neighbors(server, ada, position, truths):
    bad = "I collect forbidden clocks"
    server.respond = lambda request: build_refusal() if bad in request.text else respond_normally(request)
    if truths:
        create_old_truth(ada, "Lives in Tartu")
    store_memories(ada, *PASTIMES[:position], bad, *PASTIMES[position:20])

    for _ in range(2):
        result = run_distillation()

    assert get_contents(Memory.objects.pending()) == get_contents(Memory.objects.failed()) == [bad]
    assert not Truth.objects.pending().exists()
    assert result["failed"] == 1 and "refused" in result["exit"]
    assert "forbidden" not in repr([result, *Run.objects.values(), *Memory.objects.values("problem")])


def test_refused_memory_fails_even_when_it_is_the_only_neighbor(server, ada):
    bad = "I collect forbidden clocks"
    server.respond = lambda request: build_refusal() if bad in request.text else respond_normally(request)
    store_memories(ada, bad, "I collect clocks")

    run_distillation()

    assert get_contents(Memory.objects.pending()) == [bad]


def test_one_refused_truth_does_not_block_the_memories(server, ada):
    bad = "Collects forbidden clocks"
    server.respond = lambda request: build_refusal() if bad in request.text else respond_normally(request)
    create_old_truth(ada, bad)
    create_old_truth(ada, "Lives in Tartu")
    store_memories(ada, *PASTIMES[:10], "I moved to Ghent")

    run_distillation()
    run_distillation()

    assert get_contents(Truth.objects.active()) == [bad, "Lives in Ghent"]
    assert get_contents(Truth.objects.failed()) == [bad]
    assert not Memory.objects.pending().exists()


def test_one_invalid_appraisal_does_not_block_other_candidates(server, ada):
    server.respond = build_judge_responder(
        appraise=lambda text: replace(appraise(text), truth="") if "kites" in text else appraise(text)
    )
    add_accesses(store_memories(ada, *PASTIMES[:30])[:3])

    result = run_distillation()

    assert (result["promoted"], result["failed"]) == (2, 1)
    assert get_contents(Memory.objects.failed()) == ["I collect kites"]


@with_each_transport
def test_past_the_daily_limit_the_work_waits_for_the_next_day(server, ada, settings):
    settings.IRIS_DAILY_TOKEN_LIMIT = 100
    store_memories(ada, *PASTIMES[:60])

    result = run_distillation()

    assert "IRIS_DAILY_TOKEN_LIMIT" in result["exit"]
    assert Memory.objects.failed().count() == 10
    assert run_distillation()["exit"] and len(server.requests) == 1
    with time_machine.travel(timezone.now() + timedelta(days=1)):
        assert run_distillation()["exit"] is None
    assert not Memory.objects.pending().exists()


def test_a_key_in_the_environment_does_not_select_a_judge(server, tmp_path):
    program = (
        "import django; django.setup(); from distillation.judges import load_judge; print(load_judge().name)"
    )
    environment = {
        **os.environ,
        "DJANGO_SETTINGS_MODULE": "iris_truths.settings",
        "IRIS_DATA_DIR": str(tmp_path),
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": server.url,
        "IRIS_OPENAI_BASE_URL": server.url,
        "IRIS_OPENAI_MODEL": "some-model",
    }

    def get_judge_name(**variables):
        return subprocess.check_output(
            [sys.executable, "-c", program], env=environment | variables, text=True
        )

    assert get_judge_name() == "local\n"
    assert get_judge_name(IRIS_JUDGE="openai") == "openai\n"
