import pytest

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_truth
from curation.memories import edit_memory
from curation.truths import add_truth, edit_truth
from owners.changes import ASSISTANT
from owners.errors import InvalidStateError
from tests.factories import PERSON, create_memory, create_truth, get_active_truths, refetch, run_distillation

MARA, MAREN = "User's daughter is called Mara", "User's daughter is called Maren"
STATEMENT = "My daughter is called Mara"


def test_editing_a_truth_protects_it_and_supersedes_the_evidence_that_it_contradicts(ada, judge):
    truth = create_truth(ada, MARA, evidence=STATEMENT)
    memory = truth.evidence.get()
    judge.set_comparison(MAREN, STATEMENT, "contradicts", MARA, sure=False)
    edit_truth(truth, MAREN, PERSON)
    run_distillation()
    assert (get_active_truths(ada), refetch(truth).protected, refetch(memory).status) == (
        [MAREN],
        True,
        "superseded",
    )
    assert not Conflict.objects.exists()


def test_correcting_the_only_evidence_corrects_the_truth(ada, judge):
    truth = create_truth(ada, MARA, evidence=STATEMENT)
    judge.set_comparison(MARA, "My daughter is called Maren", "contradicts", MAREN)
    edit_memory(truth.evidence.get(), "My daughter is called Maren")
    run_distillation()
    assert get_active_truths(ada) == [MAREN]


def test_rewriting_the_only_evidence_retires_the_truth(ada, judge):
    edit_memory(create_truth(ada, MARA, evidence=STATEMENT).evidence.get(), "I like tea")
    run_distillation()
    assert get_active_truths(ada) == []


def test_edit_cannot_create_a_duplicate(ada):
    tea, coffee = create_memory(ada, "I like tea"), create_memory(ada, "I like coffee")
    with pytest.raises(InvalidStateError, match=str(tea.pk)):
        edit_memory(coffee, "i like TEA.")


@pytest.mark.parametrize("guard", [{"pinned": True}, {"source": "user_created"}])
def test_tool_change_to_a_user_confirmed_truth_opens_a_conflict(ada, guard):
    truth = create_truth(ada, MARA, **guard)
    conflict = edit_truth(truth, MAREN, ASSISTANT)
    assert edit_truth(truth, MAREN, ASSISTANT) == conflict
    removal = delete_truth(truth, ASSISTANT).conflict
    assert (get_active_truths(ada), removal.proposed_content) == ([MARA], "")

    apply_resolution(conflict, Action.ACCEPT, PERSON)
    assert (get_active_truths(ada), refetch(removal).status) == ([MAREN], "obsolete")


def test_a_tool_may_change_its_own_truth(ada):
    truth = add_truth(ada, MARA, ASSISTANT)
    assert edit_truth(truth, MAREN, ASSISTANT) is None
    assert (get_active_truths(ada), truth.source) == ([MAREN], "agent")


def test_storing_a_duplicate_truth_protects_the_existing_one(ada):
    truth = create_truth(ada, MARA)
    assert add_truth(ada, MARA.lower(), ASSISTANT) == truth
    assert refetch(truth).protected
