from django.db import connection
from django.test.utils import CaptureQueriesContext

from distillation.models import Run
from owners.models import Owner
from tests.dashboard_helpers import create_sample_data, get_page, get_url, list_page_urls, post_form
from tests.factories import create_truth, get_past_time
from truths.models import TruthAccess


def get_nonzero_bars(chart):
    return {label: count for label, count in chart["bars"] if count}


def test_statistics(curator_client, sample_data):
    ada = sample_data.owner
    vegan = create_truth(ada, "Is vegan", source="agent", category="health", type="habit")
    evolved = create_truth(ada, "Plays jazz oboe", generation=3, score=100)
    create_truth(ada, "Smokes", status="retired", generation=5, score=70)
    TruthAccess.objects.create(truth=vegan, conversation="c1")
    for days in (2, 30):
        Run.objects.create(
            owner=ada, started_at=get_past_time(days), judge_calls=4, input_tokens=900, output_tokens=100
        )

    page = curator_client.get(get_url("index")).context
    assert get_nonzero_bars(page["sources"]) == {"Distilled": 2, "Added by an assistant": 1}
    assert get_nonzero_bars(page["categories"]) == {"Personal": 2, "Health": 1}
    assert (get_nonzero_bars(page["types"]), len(page["types"]["bars"])) == ({"Fact": 2, "Habit": 1}, 8)
    assert get_nonzero_bars(page["generations"]) == {"0": 1, "1": 1, "3": 1}
    assert get_nonzero_bars(page["scores"]) == {"50+": 1, "90+": 1}
    assert get_nonzero_bars(page["outcomes"]) == {"Open": 1}
    names = ("total", "refined", "refinements", "mean_refinements", "judge_calls", "tokens")
    assert [page[name] for name in names] == [3, 2, 4, 2, 7, 1000]
    assert (page["most_evolved"], page["most_accessed"][0], page["newest"][0]) == (evolved, vegan, evolved)


def test_with_many_owners_statistics_are_sampled(superuser_client, sample_data, monkeypatch):
    monkeypatch.setattr("dashboard.scope.MANY_OWNERS_THRESHOLD", 2)
    for name in ("bob", "cy"):
        create_truth(Owner.objects.create(name=name), "Is vegan")
    page = superuser_client.get(get_url("index"))
    assert page.context["total"] == 2 and "the 2 newest owners" in page.text
    assert superuser_client.get(get_url("index"), {"everyone": ""}).context["total"] == 3
    assert "Keeps two bees" in get_page(superuser_client, "truths_truth_changelist")
    assert superuser_client.get(get_url("truths_truth_changelist"), {"everyone": ""}).context["total"] == 3
    assert post_form(superuser_client, "switch", owner="ada").context["total"] == 1


def test_query_counts_do_not_grow_with_rows_or_owners(superuser_client, curator_client, sample_data, bob):
    def get_query_counts():
        counts = {}
        for client in (superuser_client, curator_client):
            for url in list_page_urls(sample_data):
                if "/erase/" not in url and "/forget/" not in url:  # a preview runs the erasure
                    client.get(url)  # loads the search index
                    with CaptureQueriesContext(connection) as captured:
                        client.get(url)
                    counts[client.user, url] = len(captured)
        return counts

    expected_counts = create_sample_data(bob, "hens") and get_query_counts()
    for word in ("ducks", "goats"):
        sample = create_sample_data(sample_data.owner, word)
        sample_data.truth.evidence.add(sample.memory)
        sample_data.conflict.evidence.add(*sample.conflict.evidence.all())
        create_sample_data(Owner.objects.create(name=word), word)
    assert get_query_counts() == expected_counts
