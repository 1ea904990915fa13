import re

from django.contrib.sessions.models import Session

from memories.models import Memory
from owners.models import Owner
from tests.dashboard_helpers import (
    create_revision,
    create_sample_data,
    get_flash_messages,
    get_page,
    get_url,
    list_page_urls,
    post_form,
)
from tests.factories import create_memory, create_truth, find_tables_containing, get_active_truths


def confirm_erasure(client, url):
    preview = client.get(url)
    return preview.context["counts"], client.post(url, {"seen": preview.context["seen"]}, follow=True)


def test_a_truth_goes_with_what_the_page_said(curator_client, ada):
    truth = create_truth(ada, "Keeps quokkas", evidence="I keep quokkas")
    counts, response = confirm_erasure(curator_client, get_url("erase_truth", truth) + "?with_memories")
    assert counts == ["1 memory", "1 truth", "1 revision"]
    assert get_flash_messages(response) == "Erased 1 memory, 1 truth, 1 revision."
    assert find_tables_containing("quokkas") == []


def test_nothing_goes_if_more_would_go_than_the_page_said(curator_client, ada):
    truth = create_truth(ada, "Lives in Tartu")
    seen = curator_client.get(get_url("erase_truth", truth)).context["seen"]
    create_revision(truth, "I moved to Ghent", "Lives in Ghent")
    response = post_form(curator_client, "erase_truth", truth, seen=seen)
    assert "Nothing was erased" in get_flash_messages(response) and "2 revisions" in response.text
    assert get_active_truths(ada) == ["Lives in Ghent"]


def test_a_memory_takes_the_truth_that_rested_on_it(curator_client, ada):
    truth = create_truth(ada, "Keeps quokkas", evidence="I keep quokkas")
    counts, _ = confirm_erasure(curator_client, get_url("erase_memory", truth.evidence.get()))
    assert "1 truth" in counts and find_tables_containing("quokkas") == []


def test_forgetting_a_conversation_keeps_what_has_another_source(curator_client, ada, bob):
    create_memory(ada, "I volunteer at the lifeboat station", 3, "c7 /?&")
    for owner, conversation in [(ada, "c7 /?&"), (ada, "c8"), (bob, "c7 /?&")]:
        create_memory(owner, "I keep bees", 2, conversation)
    url = get_url("erase_conversation", ada) + "?id=c7%20%2F%3F%26"
    assert url in get_page(curator_client, "conversation", ada, id="c7 /?&")
    assert confirm_erasure(curator_client, url)[0] == ["1 memory"]
    assert find_tables_containing("lifeboat") == [] and Memory.objects.count() == 2


def test_an_owner_leaves_no_trace_of_all_that_was_done_in_the_admin(superuser_client, sample_data):
    owner = Owner.objects.create(name="zebedee")
    sample = create_sample_data(owner, "quokkas")
    responses = [
        superuser_client.post(get_url("switch"), {"owner": "zebedee"}),
        superuser_client.post(get_url("pin"), {"pin": sample.truth.pk}),
        superuser_client.post(
            get_url("conflicts_conflict_change", sample.conflict),
            {"action": "merge", "content": "No quokkas"},
        ),
        superuser_client.post(get_url("try"), {"owner": "zebedee", "message": "quokkas"}),
        superuser_client.post(get_url("memories_memory_delete", sample.memory)),
    ]
    assert "quokkas" not in get_flash_messages(superuser_client.get(get_url("index"))) and {
        response.status_code for response in responses
    } == {
        200,
        302,
    }
    assert all(superuser_client.get(url).status_code == 200 for url in list_page_urls(sample))
    assert not any("quokkas" in str(session.get_decoded()) for session in Session.objects.all())

    assert "Nothing was erased" in get_flash_messages(
        post_form(superuser_client, "erase_owner", owner, name="Zebedee")
    )
    assert get_flash_messages(post_form(superuser_client, "erase_owner", owner, name="zebedee")).startswith(
        "Erased 8 memories, 1 truth"
    )
    assert find_tables_containing("quokkas") == find_tables_containing("zebedee") == []
    assert "Keeps two bees" in get_page(superuser_client, "index")


def test_preview_names_affected_truths_and_counts_the_unlisted(curator_client, ada, monkeypatch):
    monkeypatch.setattr("curation.erasure_report.MAX_LISTED_TRUTHS", 3)
    create_truth(ada, "Keeps quokkas", evidence="I keep quokkas")
    create_truth(ada, "Plays the oboe", evidence="I play the oboe")
    create_truth(ada, "Is vegan", evidence="I am vegan")
    create_truth(ada, "Has a son")
    create_memory(ada, "I play the oboe", 2, "other")
    create_memory(ada, "I am vegan", 2, "other")
    create_truth(ada, "Rows", evidence="I row")
    page = curator_client.get(get_url("erase_conversation", ada) + "?id=origin").text
    assert re.findall(r"<b>(\w+):</b> <span dir=\"auto\">“(.*?)”", page) == [
        ("Goes", "Keeps quokkas"),
        ("Goes", "Rows"),
        ("Stays", "Plays the oboe"),
    ]
    assert "And 1 more truth." in page


def test_unknown_conversation_id_is_an_error(curator_client, ada):
    response = curator_client.get(get_url("erase_conversation", ada) + "?id=typo", follow=True)
    assert "No conversation with the id 'typo'" in get_flash_messages(response)


def test_owner_name_is_confirmed_as_it_is_displayed(superuser_client):
    post_form(superuser_client, "erase_owner", Owner.objects.create(name="Ada  King"), name="Ada King")
    assert not Owner.objects.exists()
