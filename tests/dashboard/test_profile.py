import pytest

from curation.erasure import erase_conversation
from curation.truths import edit_truth
from distillation.tasks import run_pending_work_inline
from inference.judge import Appraisal, Failure
from tests.dashboard_helpers import create_revision, get_flash_messages, get_page, get_url, post_form
from tests.factories import PERSON, create_memory, create_truth, get_active_truths, refetch
from truths.models import Truth

PLASTERER = "im a self employed plasterer"


def get_context(client):
    return client.get(get_url("profile")).context


def test_profile_groups_truths_and_lists_changes_and_unconfirmed_memories(curator_client, ada):
    create_truth(ada, "Is vegan", evidence="I am vegan", category="health")
    revision = create_revision(create_truth(ada, "Lives in Leeds"), "I moved to Cork", "Lives in Cork")
    create_memory(ada, PLASTERER)
    context = get_context(curator_client)
    assert context["entries"] == [revision]
    assert context["markdown"] == (
        "# ada\n\n## Personal\n\n- Lives in Cork\n\n## Health\n\n- Is vegan\n\n"
        f"## Mentioned, not yet confirmed\n\n- {PLASTERER}\n"
    )


def test_markdown_is_escaped_and_complete_when_the_page_is_truncated(curator_client, ada, monkeypatch):
    monkeypatch.setattr("dashboard.profile.MAX_TRUTHS_PER_CATEGORY", 1)
    create_truth(ada, "# Uses\n<b> and ![x](y)")
    create_truth(ada, "12. Rows")
    assert "See all 2" in get_page(curator_client, "profile")
    assert get_context(curator_client)["markdown"].splitlines()[-2:] == [
        r"- \# Uses \<b\> and !\[x\](y)",
        r"- 12\. Rows",
    ]


def test_profile_asks_for_an_owner_if_none_is_selected(superuser_client, ada, bob):
    assert "Whose profile?" in get_page(superuser_client, "profile")


def test_inline_edit_of_a_changed_truth_keeps_the_input(curator_client, ada):
    truth = create_truth(ada, "Lives in Leeds")
    data = curator_client.get(get_url("edit_truth_inline", truth)).context["form"].initial
    create_revision(truth, "I moved to Cork", "Lives in Cork")
    page = post_form(curator_client, "edit_truth_inline", truth, **data | {"content": "Lives in Bath"}).text
    assert "Lives in Cork" in page and "Lives in Bath" in page
    assert get_active_truths(ada) == ["Lives in Cork"]


def test_remove_deletes_the_evidence_unless_another_truth_needs_it(curator_client, ada):
    vegan = create_truth(ada, "Is vegan", evidence="I am vegan")
    rows, swims = (create_truth(ada, text, evidence="I row and swim") for text in ("Rows", "Swims"))
    swims.evidence.set(rows.evidence.all())
    assert "with 1 memory" in get_flash_messages(post_form(curator_client, "remove_truth", vegan))
    assert "still recalled" in get_flash_messages(post_form(curator_client, "remove_truth", rows))
    assert (get_active_truths(ada), vegan.evidence.get().status) == (["Swims"], "retired")


def test_promotion_is_immediate_and_the_worker_applies_the_wording(curator_client, ada, judge):
    memory = create_memory(ada, PLASTERER, 3, "c1")
    judge.appraisals[PLASTERER] = Appraisal(True, "Is a plasterer", other_truths=("Is self-employed",))
    assert "Being worded" in post_form(curator_client, "promote_memories", memory=memory.pk).text
    assert (get_active_truths(ada), judge.calls) == ([PLASTERER], [])

    run_pending_work_inline()
    assert get_active_truths(ada) == ["Is a plasterer", "Is self-employed"]
    assert [truth.revisions.get().after for truth in memory.truths.order_by("id")] == get_active_truths(ada)
    assert "Being worded" not in get_page(curator_client, "profile")
    erase_conversation(ada, "c1")
    assert not Truth.objects.exists()


@pytest.mark.parametrize("appraisal", [Appraisal(False), Failure("No answer.")])
def test_the_words_stand_if_the_judge_gives_no_wording(curator_client, ada, judge, appraisal):
    judge.appraisals[PLASTERER] = appraisal
    post_form(curator_client, "promote_memories", memory=create_memory(ada, PLASTERER).pk)
    run_pending_work_inline()
    assert (get_active_truths(ada), Truth.objects.get().pending) == ([PLASTERER], 0)


def test_an_edit_during_the_judge_call_wins(curator_client, ada, judge):
    judge.set_lasting(PLASTERER, "Is a plasterer")
    post_form(curator_client, "promote_memories", memory=create_memory(ada, PLASTERER).pk)
    judge.on_call = lambda: edit_truth(Truth.objects.get(), "Plasters walls", PERSON)
    run_pending_work_inline()
    assert get_active_truths(ada) == ["Plasters walls"]


def test_wording_that_exists_as_a_truth_is_merged_into_it(curator_client, ada, judge):
    truth, memory = create_truth(ada, "Is a plasterer"), create_memory(ada, PLASTERER)
    judge.set_lasting(PLASTERER, "Is a plasterer")
    post_form(curator_client, "promote_memories", memory=memory.pk)
    run_pending_work_inline()
    assert (get_active_truths(ada), truth.evidence.get()) == (["Is a plasterer"], memory)


def test_bulk_actions_report_what_they_did(curator_client, ada):
    memories = [create_memory(ada, text) for text in ("I row", "I swim", "I am vegan", "I have a son")]
    ids = [memory.pk for memory in memories]
    post_form(curator_client, "promote_memories", memory=ids[0])
    assert get_flash_messages(post_form(curator_client, "promote_memories", selected=ids[:2])) == (
        "Added 1 memory to the truths. Skipped 1 memory. The memory backs a truth already."
    )
    assert "Deleted 2 memories" in get_flash_messages(
        post_form(curator_client, "reject_memories", selected=ids[2:])
    )
    assert get_active_truths(ada) == ["I row", "I swim"]
    assert refetch(memories[3]).deleted_at and not get_context(curator_client)["memories"]
