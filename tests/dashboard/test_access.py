"""Access control. The URLs come from the resolver, so a new view is tested automatically."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import Group, Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import URLResolver, reverse
from django.utils import timezone

from dashboard import urls
from dashboard.access import CURATOR_PERMISSIONS
from owners.keys import create_key
from owners.models import ApiKey, Owner
from tests.dashboard_helpers import (
    create_logged_in_client,
    create_sample_data,
    get_flash_messages,
    get_page,
    get_url,
    list_page_urls,
    post_form,
)
from tests.factories import dump_tables

PUBLIC_ROUTES = {"login", "logout"}


def iter_routes(patterns=urls.urlpatterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from iter_routes(pattern.url_patterns)
        elif pattern.name and pattern.name not in PUBLIC_ROUTES:
            yield pattern


def iter_urls(sample, user):
    """Yield each route's URL and the `sample` row in it. A route to another model raises KeyError."""
    rows = {
        "truths/truth/": sample.truth,
        "memories/memory/": sample.memory,
        "conflicts/conflict/": sample.conflict,
        "changes/truth/": sample.revision,
        "changes/memory/": sample.change,
        "owners/owner/": sample.owner,
        "owners/apikey/": sample.key,
        "conversations/": sample.owner,
        "topic/": sample.owner,
        "import/": sample.import_record,
    }
    for route in iter_routes():
        parameters = route.pattern.regex.groupindex
        row = rows[str(route.pattern).partition("<")[0]] if "pk" in parameters else None
        url_arguments = {"pk": row and row.pk, "app_label": "auth", "content_type_id": 1}
        kwargs = {name: url_arguments.get(name, user.pk) for name in parameters}
        yield reverse(f"admin:{route.name}", kwargs=kwargs), row


def build_post_data(sample):
    """Return POST data that is valid for every form."""
    return {
        **{"owner": sample.owner.name, "name": sample.owner.name, "pin": sample.truth.pk, "action": "accept"},
        **{"memory": sample.memory.pk, "new_owner": sample.owner.name},
        **{"content": "Intrudes", "category": "personal", "type": "fact", "importance": 1, "scope": "manage"},
        **{"message": "What do I keep?", "username": "mallory", "password": "a long new password"},
        "file": SimpleUploadedFile("notes.txt", b"I intrude"),
    }


def dump_data_tables():
    """Exclude sessions and index snapshots, which a GET may write."""
    return {table: rows for table, rows in dump_tables().items() if not re.search("session|snapshot", table)}


def test_an_outsider_sees_and_changes_nothing_of_another_owner(curator_client, superuser_client, sample_data):
    other = create_sample_data(Owner.objects.create(name="zebedee"), "quokkas")
    create_key(None, label="quokkas")
    curator_client.user.user_permissions.set(Permission.objects.all())
    before, visited = dump_data_tables(), 0
    for url, row in iter_urls(other, superuser_client.user):
        query = {"id": "origin", "s": "quok", "extended": 1} if row or "search" in url else {}
        for response in (
            curator_client.get(url, query, follow=True),
            curator_client.post(url, build_post_data(other), follow=True),
        ):
            visited += 1
            assert response.status_code in ((403, 404, 405) if row else (200, 403, 404, 405)), url
            page = re.sub(r'value="zebedee"', "", response.text)  # a form may show what was typed into it
            assert "quokkas" not in page and "zebedee" not in page, url
            assert response.status_code != 200 or not re.search("/auth/|celery_beat", url), url
    assert visited > 100
    assert dump_data_tables() == before


@pytest.mark.parametrize("user_kind", ["anonymous", "not staff", "no permissions", "no owner"])
def test_without_access_nothing_is_shown_or_changed(user_kind, superuser_client, sample_data):
    user = User.objects.create_user("someone", is_staff=user_kind != "not staff")
    if user_kind != "no owner":
        sample_data.owner.users.add(user)
    if user_kind != "no permissions":
        user.user_permissions.set(Permission.objects.all())
    client = Client() if user_kind == "anonymous" else create_logged_in_client(user)
    before = dump_data_tables()
    for url, _ in iter_urls(sample_data, superuser_client.user):
        for response in (client.get(url), client.post(url, build_post_data(sample_data))):
            assert "bees" not in response.text, url
    assert dump_data_tables() == before


def test_viewing_permissions_change_nothing(superuser_client, sample_data):
    user = User.objects.create_user("reader", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    sample_data.owner.users.add(user)
    reader, before = create_logged_in_client(user), dump_data_tables()
    for url, _ in iter_urls(sample_data, superuser_client.user):
        reader.post(url, build_post_data(sample_data))
    assert dump_data_tables() == before
    page = get_page(reader, "truths_truth_change", sample_data.truth)
    assert "Keeps two bees" in page and "Undo" not in page and "Erase" not in page


def test_a_change_needs_a_post_with_its_csrf_token(superuser_client, sample_data):
    client, before = (
        create_logged_in_client(superuser_client.user, enforce_csrf_checks=True),
        dump_data_tables(),
    )
    for url, _ in iter_urls(sample_data, superuser_client.user):
        data = build_post_data(sample_data)
        assert client.post(url, data).status_code == 403, url
        assert client.get(url, data).status_code < 500, url
    assert dump_data_tables() == before


def test_a_curator_can_open_every_page_of_their_owner(curator_client, sample_data):
    assert {curator_client.get(url).status_code for url in list_page_urls(sample_data)} == {200}
    assert Group.objects.get().permissions.count() == len(CURATOR_PERMISSIONS)
    assert "Users" not in get_page(curator_client, "index")


def test_counts_and_charts_leave_other_owners_out(curator_client, sample_data, bob):
    def get_pages():
        pages = [curator_client.get(url).text for url in list_page_urls(sample_data)]
        return [re.sub(r'name="csrfmiddlewaretoken" value="\w+"', "", page) for page in pages]

    with time_machine.travel(timezone.now(), tick=False):
        expected_pages = get_pages()
        create_sample_data(bob, "quokkas")
        assert get_pages() == expected_pages


def test_autocompletes_offer_no_other_owner_and_no_user(curator_client, bob):
    def get_autocomplete(model, field):
        app = "owners" if model == "owner" else "truths"
        return curator_client.get(
            get_url("autocomplete"), {"app_label": app, "model_name": model, "field_name": field}
        )

    assert [result["text"] for result in get_autocomplete("truth", "owner").json()["results"]] == ["ada"]
    assert get_autocomplete("owner", "users").status_code == 403


def test_a_url_cannot_filter_on_a_column(curator_client, sample_data):
    assert (
        curator_client.get(get_url("owners_owner_changelist"), {"secret__startswith": "a"}).status_code == 400
    )


def test_a_superuser_sees_all_owners_or_the_one_switched_to(superuser_client, sample_data, bob):
    create_sample_data(bob, "quokkas")
    assert all(word in get_page(superuser_client, "truths_truth_changelist") for word in ("bees", "quokkas"))
    page = post_form(superuser_client, "switch", owner="bob", next=get_url("truths_truth_changelist")).text
    assert "quokkas" in page and "bees" not in page
    assert "Keeps two bees" in get_page(superuser_client, "truths_truth_change", sample_data.truth)
    assert "bees" in post_form(superuser_client, "switch", owner="").text


def test_a_button_never_leads_to_another_site(superuser_client, sample_data):
    for target in ("https://example.com/", "//example.com", "/\\example.com", "admin:login", "/a\nb"):
        assert superuser_client.post(get_url("switch"), {"next": target}).url == get_url("index")


def test_access_is_given_and_withdrawn_on_the_owners_page(superuser_client, sample_data):
    def post_access_form(**data):
        return post_form(
            superuser_client, "owners_owner_change", sample_data.owner, username="ada", **data
        ).text

    assert "too short" in post_access_form(password="abc")
    assert "Give a password" in post_access_form()
    post_access_form(password="a long password")
    assert "That user exists" in post_access_form(password="another long one")
    client = Client()
    assert "Keeps two bees" in post_form(client, "login", username="ada", password="a long password").text
    post_form(superuser_client, "withdraw_access", sample_data.owner, User.objects.get(username="ada"))
    assert "not been given access" in get_page(client, "index")


def test_a_key_can_do_no_more_than_its_creator(curator_client, ada):
    Group.objects.get().permissions.remove(Permission.objects.get(codename="delete_owner"))
    assert post_form(curator_client, "owners_apikey_add", owner="ada", scope="manage").status_code == 403
    post_form(curator_client, "owners_apikey_add", owner="ada", scope="tool", all_owners="on")
    assert list(ApiKey.objects.values_list("owner", "scope")) == [(ada.pk, "tool")]


def test_switching_to_an_owner_out_of_reach_reads_as_to_one_who_does_not_exist(curator_client, bob):
    assert (
        get_flash_messages(post_form(curator_client, "switch", owner="bob"))
        == get_flash_messages(post_form(curator_client, "switch", owner="nobody"))
        != ""
    )


def test_repeated_failed_sign_ins_wait_five_minutes(superuser_client):
    def post_login(password):
        return Client().post(get_url("login"), {"username": "root", "password": password})

    assert [post_login("wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    assert "Wait five minutes" in post_login("correct horse").text
    with time_machine.travel(timezone.now() + timedelta(minutes=6)):
        assert post_login("correct horse").url == get_url("index")
