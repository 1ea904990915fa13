"""Real transactions on separate connections."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.erasure import erase_owner, erase_truth
from curation.truths import edit_truth, update_truth_metadata
from owners.errors import InvalidStateError
from tests.factories import (
    PERSON,
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    refetch,
    run_distillation,
)
from truths.models import Revision

pytestmark = pytest.mark.django_db(transaction=True)

TARTU, GHENT, MOVED = "Lives in Tartu", "Lives in Ghent", "We moved to Ghent"


def run_concurrently(*actions):
    """Each action's result, or the refusal that it met."""
    line = threading.Barrier(len(actions))

    def run(action):
        try:
            line.wait()
            return action()
        except InvalidStateError as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


@pytest.fixture
def tartu(ada, judge):
    judge.set_comparison(TARTU, MOVED, "supersedes", GHENT)
    truth = create_truth(ada, TARTU)
    create_memory(ada, MOVED)
    return truth


def test_two_runs_do_the_work_once(ada, judge, tartu):
    judge.set_lasting("I keep bees", "Keeps bees")
    for conversation in "abc":
        create_memory(ada, "I keep bees", conversation=conversation)
    counts = run_concurrently(run_distillation, run_distillation)
    assert [
        sum(run_counts[name] for run_counts in counts) for name in ("superseded", "promoted", "weighed")
    ] == [1, 1, 2]
    assert (get_active_truths(ada), Revision.objects.count()) == (["Keeps bees", GHENT], 3)


@pytest.mark.parametrize(
    ("act", "truths", "conflicts"),
    [
        (lambda truth: edit_truth(truth, "Lives in Riga", PERSON), ["Lives in Riga"], 0),
        (lambda truth: update_truth_metadata(truth, pinned=True), [TARTU], 1),
        (erase_truth, [], 0),
    ],
)
def test_user_change_during_a_judge_call_takes_precedence(ada, judge, tartu, act, truths, conflicts):
    def interrupt():
        judge.on_call = lambda: None
        run_concurrently(lambda: act(refetch(tartu)))  # it would wait for ever if the run held a lock

    judge.on_call = interrupt
    assert run_distillation()["failed"] == 0
    assert (get_active_truths(ada), Conflict.objects.open().count()) == (truths, conflicts)


def test_run_concurrent_with_erasure_of_its_owner(ada, tartu):
    counts, _ = run_concurrently(run_distillation, lambda: erase_owner(ada))
    assert counts["failed"] == 0
    assert find_tables_containing("Ghent") == find_tables_containing(str(ada.pk)) == []


def test_only_one_of_two_concurrent_resolutions_succeeds(ada, tartu):
    update_truth_metadata(tartu, pinned=True)
    run_distillation()
    first, second = Conflict.objects.get(), Conflict.objects.get()
    outcomes = run_concurrently(
        lambda: apply_resolution(first, Action.ACCEPT, PERSON),
        lambda: apply_resolution(second, Action.REJECT, PERSON),
    )
    assert sum(isinstance(outcome, InvalidStateError) for outcome in outcomes) == 1
    assert (Conflict.objects.get().status, get_active_truths(ada)) in [
        ("accepted", [GHENT]),
        ("rejected", [TARTU]),
    ]
