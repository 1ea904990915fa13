"""An exception on one item fails only that item, and one owner's stopped run does not stop the next."""

from importlib import import_module

import pytest
import time_machine
from django.db import DataError
from django.utils import timezone

from distillation import tasks
from distillation.backlog import get_backlog
from inference.judge import JudgeUnavailable
from memories.models import Memory, Message
from owners.changes import ensure_owner
from tests.factories import (
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    get_past_time,
    run_distillation,
)
from truths.models import Truth

POISON = "poison"
ERROR_DETAIL = "private detail"


def get_texts(value):
    if isinstance(value, list | tuple):
        return [text for item in value for text in get_texts(item)]
    return [getattr(value, "content", None) or repr(value)]


@pytest.fixture
def inject_error(monkeypatch, judge):
    """Make the function at a dotted path raise whenever an argument contains POISON."""

    def patch_function(path, error_type=RecursionError):
        parent_path, _, name = path.rpartition(".")
        parent = judge if parent_path == "judge" else import_module(parent_path)
        original = getattr(parent, name)

        def raise_on_poison(*args, **kwargs):
            if any(POISON in text for text in get_texts(args)):
                raise error_type(ERROR_DETAIL)
            return original(*args, **kwargs)

        monkeypatch.setattr(parent, name, raise_on_poison)

    return patch_function


def get_failed_contents(model=Memory):
    return list(model.objects.failed().values_list("content", flat=True))


@pytest.mark.parametrize("run", [run_distillation, tasks.run_pending_work_inline])
@pytest.mark.parametrize(
    "path",
    [
        "judge.can_read",
        "distillation.weighing.assign_topics",
        "judge.compare",
        "distillation.weighing.apply_truth_comparison",
    ],
)
def test_weighing_error_fails_only_that_memory(path, run, inject_error, judge, ada, bob):
    judge.set_comparison("Lives in Tartu", "We moved to Ghent", "supersedes", "Lives in Ghent")
    judge.set_comparison("Lives in Tartu", f"I live in Tartu, {POISON}", "confirms")
    for owner in (ada, bob):
        create_truth(owner, "Lives in Tartu")
    create_memory(ada, f"I live in Tartu, {POISON}", days_ago=2)
    for owner in (ada, bob):
        create_memory(owner, "I live near the station", days_ago=1)
        create_memory(owner, "We moved to Ghent")
    inject_error(path)
    run()

    assert get_active_truths(ada) == get_active_truths(bob) == ["Lives in Ghent"]
    assert get_failed_contents() == [f"I live in Tartu, {POISON}"]
    backlog = get_backlog(lambda rows: rows)
    assert backlog.pending == 1
    assert "RecursionError" in ada.runs.get().error
    assert list(backlog.problems) == [ada.runs.get().error]
    assert find_tables_containing(ERROR_DETAIL) == []


@pytest.mark.parametrize("path", ["distillation.weighing.assign_topics", "judge.compare"])
def test_error_on_a_stored_truth_does_not_fail_new_memories(path, inject_error, ada):
    create_truth(ada, f"Studies {POISON}")
    Truth.objects.update(pending=0, topics=None)
    create_memory(ada, "I study chemistry")
    inject_error(path)
    assert run_distillation()["weighed"] == 1
    assert (get_failed_contents(), get_failed_contents(Truth)) == ([], [f"Studies {POISON}"])


@pytest.mark.parametrize(
    "path", ["judge.extract", "memories.storage.build_index_fields", "distillation.extraction.save_memories"]
)
def test_extraction_error_fails_only_that_message(path, inject_error, judge, ada):
    for index, text in enumerate(["I keep bees", f"I study {POISON}", "I play the oboe"]):
        judge.add_extraction(text, text)
        Message.objects.create(owner=ada, conversation=f"c{index}", text=text, stated_at=timezone.now())
    inject_error(path, DataError)
    assert run_distillation()["failed"] == 1
    assert sorted(Memory.objects.values_list("content", flat=True)) == ["I keep bees", "I play the oboe"]
    assert Message.objects.failed().get().text == f"I study {POISON}"


@pytest.mark.parametrize(
    "path",
    ["judge.appraise", "distillation.promotion.build_index_fields", "distillation.promotion.score_memory"],
)
def test_promotion_error_fails_only_that_candidate(path, inject_error, judge, ada):
    for memory, truth in [(f"I study {POISON}", f"Studies {POISON}"), ("I keep bees", "Keeps bees")]:
        judge.set_lasting(memory, truth)
        for conversation in "abc":
            create_memory(ada, memory, conversation=conversation)
    inject_error(path)
    assert run_distillation()["failed"] == 1
    assert (get_active_truths(ada), get_failed_contents()) == (["Keeps bees"], [f"I study {POISON}"])


def test_merge_error_fails_only_that_group_and_is_retried(inject_error, monkeypatch, judge, ada):
    for texts in [(f"I study {POISON}", f"I do study {POISON}"), ("I keep bees", "I do keep bees")]:
        judge.set_equivalent(*texts)
        for text in texts:
            create_memory(ada, text)
    merge_memories = import_module("distillation.merging").merge_memories
    inject_error("distillation.merging.merge_memories")
    counts = run_distillation()
    assert (counts["merged"], counts["failed"]) == (1, 1)

    monkeypatch.setattr("distillation.merging.merge_memories", merge_memories)
    with time_machine.travel(get_past_time(-0.01)):
        counts = run_distillation()
    assert (counts["merged"], counts["failed"]) == (1, 0)


@pytest.mark.parametrize("run", [run_distillation, tasks.run_pending_work_inline])
@pytest.mark.parametrize("cause", ["embedding model has changed", "items failed", "RecursionError"])
def test_stopped_owner_does_not_stop_the_others(cause, run, inject_error, monkeypatch, judge, db):
    owners = [ensure_owner(f"{POISON} {index}") for index in range(4)]
    for owner in owners:
        create_memory(owner, f"I study {POISON}")
    if cause == "embedding model has changed":
        Memory.objects.update(embedded_with="another model")
    elif cause == "items failed":
        monkeypatch.setattr("distillation.job.MAX_FAILURES", 0)
        inject_error("judge.can_read")
    else:
        monkeypatch.setattr("distillation.job.Job.__repr__", lambda job: job.owner.name)
        inject_error("distillation.weighing.get_pending_subjects")
    last_owner = ensure_owner("zoe")
    create_memory(last_owner, "I keep bees")
    run()
    assert all(cause in owner.runs.get().error for owner in owners)
    assert last_owner.runs.get().weighed == 1


def test_command_stops_after_three_consecutive_outages(inject_error, judge, db):
    for index in range(5):
        owner = ensure_owner(f"owner {index}")
        create_truth(owner, "Lives in Tartu")
        create_memory(owner, f"I study {POISON}")
    inject_error("judge.compare", JudgeUnavailable)
    run_distillation()
    assert (Memory.objects.failed().count(), Memory.objects.pending().count()) == (3, 5)


def test_maintenance_error_does_not_block_pending_work(monkeypatch, judge, ada):
    monkeypatch.setattr(tasks, "erase_expired", lambda: 1 / 0)
    create_memory(ada, "I keep bees")
    tasks.run_pending_work_inline()
    assert not Memory.objects.pending().exists()


def test_long_word_list_does_not_stop_the_local_judge(ada, bob):
    create_memory(ada, "I like " + ", ".join(["tea", "jam", "figs"] * 500))
    for owner in (ada, bob):
        create_memory(owner, "I keep bees")
    run_distillation()
    assert not Memory.objects.pending().filter(content="I keep bees").exists()
    assert not Memory.objects.pending_for("local").filter(problem="").exists()
