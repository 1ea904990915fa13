import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.truths import edit_truth
from dashboard.templatetags.iris import diff_words
from tests.dashboard_helpers import (
    create_conflict,
    create_revision,
    get_flash_messages,
    get_page,
    get_url,
    post_form,
)
from tests.factories import PERSON, create_truth, get_active_truths, get_past_time, refetch
from truths.models import Truth, TruthAccess


def get_listed_contents(client, **query):
    return {truth.content for truth in client.get(get_url("truths_truth_changelist"), query).context["rows"]}


def get_edit_form_data(client, truth):
    return client.get(get_url("truths_truth_change", truth)).context["form"].initial


def test_search_filters_and_the_panel(curator_client, ada):
    create_truth(ada, "Is vegan", pinned=True, source="user_created", category="health")
    create_truth(ada, "Plays chess", created_at=get_past_time(200))
    home = create_truth(ada, "Lives in Tartu")
    create_conflict(home, "I live in Ghent", "Lives in Ghent")
    TruthAccess.objects.bulk_create(TruthAccess(truth=home, conversation=key) for key in "abcdef")

    assert (
        get_listed_contents(curator_client, q="TARTU lives")
        == get_listed_contents(curator_client, disputed="yes")
        == {"Lives in Tartu"}
    )
    assert (
        get_listed_contents(curator_client, pinned="yes")
        == get_listed_contents(curator_client, category="health")
        == {"Is vegan"}
    )
    assert get_listed_contents(curator_client, source="promoted", stale="yes") == {"Plays chess"}
    assert get_listed_contents(curator_client, stale="no", pinned="no") == {"Lives in Tartu"}
    page = curator_client.get(get_url("truths_truth_changelist"), {"order": "used"}).context
    assert page["rows"][0] == home
    assert [page[name] for name in ("total", "pins", "mean_accesses", "unused")] == [3, 1, 2, 1]


@pytest.mark.parametrize(
    "query", [{"q": "\0"}, {"q": '"'}, {"category": "\0"}, {"p": "99"}, {"p": "-1"}, {"p": "x"}, {"o": "7"}]
)
def test_odd_queries_still_give_a_list(curator_client, sample_data, query):
    assert "Truths" in get_page(curator_client, "truths_truth_changelist", **query)


def test_adding_protects_and_names_the_person(curator_client, ada):
    post_form(
        curator_client,
        "truths_truth_add",
        owner="ada",
        content="Is vegan",
        category="health",
        type="habit",
        pinned=1,
    )
    truth = Truth.objects.get()
    assert (truth.content, truth.source, truth.pinned, truth.type) == (
        "Is vegan",
        "user_created",
        True,
        "habit",
    )
    assert truth.revisions.get().actor == curator_client.user.username


def test_an_error_preserves_the_input(curator_client, ada):
    content = "word " * 500
    page = post_form(
        curator_client, "truths_truth_add", owner="ada", content=content, category="health", type="fact"
    ).text
    assert "the limit is 2,000" in page and content.strip() in page
    assert not get_active_truths(ada)


def test_an_edit_from_a_stale_page_is_rejected_until_resubmitted(curator_client, ada):
    truth = create_truth(ada, "Lives in Tartu")
    form = get_edit_form_data(curator_client, truth) | {"content": "Lives in Tallinn"}
    create_revision(truth, "I moved to Ghent", "Lives in Ghent")

    response = post_form(curator_client, "truths_truth_change", truth, **form)
    assert get_active_truths(ada) == ["Lives in Ghent"]
    assert all(text in response.text for text in ("while you were editing", "in Ghent", "Lives in Tallinn"))

    post_form(
        curator_client,
        "truths_truth_change",
        truth,
        **form | {"seen": response.context["form"]["seen"].value()},
    )
    assert get_active_truths(ada) == ["Lives in Tallinn"]


def test_changing_the_category_creates_no_revision(curator_client, ada):
    truth = create_truth(ada, "Keeps bees\nand hens")
    form = get_edit_form_data(curator_client, truth) | {
        "content": "Keeps bees\r\nand hens",
        "category": "hobbies",
    }
    post_form(curator_client, "truths_truth_change", truth, **form)
    assert (refetch(truth).category, refetch(truth).protected, truth.revisions.count()) == (
        "hobbies",
        False,
        1,
    )


def test_pinning_with_an_empty_or_invalid_id(curator_client, sample_data):
    assert "Nothing changed" in get_flash_messages(post_form(curator_client, "pin", pin=""))
    assert post_form(curator_client, "pin", pin="nonsense").status_code == 400


def test_delete_and_restore(curator_client, ada):
    truth = create_truth(ada, "Keeps bees", evidence="I keep bees")
    assert "30 days" in get_flash_messages(
        post_form(curator_client, "truths_truth_delete", truth, with_memories="")
    )
    assert (get_listed_contents(curator_client), get_listed_contents(curator_client, status="retired")) == (
        set(),
        {"Keeps bees"},
    )
    assert truth.evidence.get().status == "retired"
    post_form(curator_client, "restore_truth", truth)
    assert (get_listed_contents(curator_client), truth.evidence.get().status) == ({"Keeps bees"}, "active")
    assert (
        get_flash_messages(post_form(curator_client, "restore_truth", truth))
        == "This truth is in force already."
    )


def test_the_page_says_why_it_is_true(curator_client, sample_data):
    sample_data.truth.evidence.add(sample_data.memory)
    page = get_page(curator_client, "truths_truth_change", sample_data.truth)
    for expected in (
        "oh, bees!",
        f"{get_past_time(5).day} {get_past_time(5):%b %Y}",
        "<b>24</b> / 40",
        "<ins>two</ins>",
        "Disputed",
    ):
        assert expected in page


def test_undoing_an_earlier_revision_first_shows_the_later_ones(curator_client, ada):
    truth = create_truth(ada, "Lives in Tartu")
    moved = create_revision(truth, "I moved to Ghent", "Lives in Ghent")
    again = create_revision(truth, "I moved to Porto", "Lives in Porto")
    assert "also undoes 1 later change" in post_form(curator_client, "undo_revision", moved).text

    edit_truth(truth, "Lives in Braga", PERSON)
    confirmation = post_form(curator_client, "undo_revision", moved, later=again.pk)
    assert "also undoes 2 later changes" in confirmation.text and get_active_truths(ada) == ["Lives in Braga"]

    post_form(
        curator_client,
        "undo_revision",
        moved,
        later=[revision.pk for revision in confirmation.context["later"]],
    )
    assert get_active_truths(ada) == ["Lives in Tartu"]
    assert "undone already" in get_flash_messages(post_form(curator_client, "undo_revision", moved))


words = st.lists(st.sampled_from(["in", "Oslo", "Oslo,", "a", "<b>", "東京", "京都", "."])).map(" ".join)


@given(words, words)
def test_a_diff_holds_both_texts(before, after):
    def join_segments(excluded_kind):
        return "".join(text for kind, text in diff_words(before, after) if kind != excluded_kind).replace(
            " ", ""
        )

    assert (join_segments("ins"), join_segments("del")) == (before.replace(" ", ""), after.replace(" ", ""))


def test_messages_say_when_an_add_or_delete_changed_no_truth(curator_client, ada):
    create_truth(ada, "Is vegan")
    response = post_form(
        curator_client, "truths_truth_add", owner="ada", content="is vegan.", category="health", type="fact"
    )
    assert "existed already" in get_flash_messages(response)
    retired = create_truth(ada, "Smokes", status="retired")
    assert "had retired already" in get_flash_messages(
        post_form(curator_client, "truths_truth_delete", retired)
    )


@pytest.mark.parametrize("content", ["\u200b", "\u2060 \ufeff", "\u3164", "\ufe0f"])
def test_invisible_text_is_rejected(curator_client, ada, content):
    response = post_form(
        curator_client, "truths_truth_add", owner="ada", content=content, category="health", type="fact"
    )
    assert "empty" in response.text and not get_active_truths(ada)


def test_search_treats_all_apostrophes_alike_and_other_symbols_literally(curator_client, ada):
    expected = {create_truth(ada, text).content for text in ("User’s son rows", "User's dog (Pip) swims")}
    assert (
        get_listed_contents(curator_client, q="user's")
        == get_listed_contents(curator_client, q="user’s")
        == expected
    )
    assert get_listed_contents(curator_client, q='"dog (pip"') == {"User's dog (Pip) swims"}
    assert get_listed_contents(curator_client, q="r.ws") == set()
