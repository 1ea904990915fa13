import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.dashboard_helpers import create_logged_in_client, get_flash_messages, get_page, get_url, post_form

PASSWORD = "a long password"


def add_user(client, username, **data):
    return post_form(
        client, "auth_user_add", username=username, password1=PASSWORD, password2=PASSWORD, **data
    )


def test_added_user_can_sign_in_and_see_their_owner(superuser_client, sample_data):
    add_user(superuser_client, "ada", owner=sample_data.owner.pk)
    assert "Keeps two bees" in post_form(Client(), "login", username="ada", password=PASSWORD).text


@pytest.mark.parametrize("username", ["ROOT", "ｒｏｏｔ", "Ｒoot"])
def test_username_that_differs_in_case_or_width_is_rejected(superuser_client, ada, username):
    other = User.objects.create_user("other")
    add_user(superuser_client, username)
    post_form(superuser_client, "owners_owner_change", ada, username=username, password=PASSWORD)
    post_form(
        superuser_client,
        "auth_user_change",
        other,
        username=username,
        date_joined_0="2026-01-01",
        date_joined_1="09:00",
    )
    assert sorted(User.objects.values_list("username", flat=True)) == ["other", "root"]


def test_superuser_cannot_remove_their_own_access(superuser_client):
    root = superuser_client.user
    flags = {"is_active": "on", "is_staff": "on", "is_superuser": "on"}
    data = {"username": "root", "date_joined_0": "2026-01-01", "date_joined_1": "09:00", **flags}
    for flag in flags:
        assert (
            "your own access"
            in post_form(superuser_client, "auth_user_change", root, **data | {flag: ""}).text
        )
    post_form(superuser_client, "auth_user_delete", root, post="yes")
    post_form(
        superuser_client,
        "auth_user_changelist",
        action="delete_selected",
        _selected_action=root.pk,
        post="yes",
    )
    assert User.objects.filter(is_active=True, is_staff=True, is_superuser=True).get() == root


def test_access_messages_reflect_the_users_state(superuser_client, ada):
    User.objects.create_user("gone", password=PASSWORD, is_active=False)
    assert "cannot sign in" in get_flash_messages(
        post_form(superuser_client, "owners_owner_change", ada, username="gone")
    )
    response = post_form(superuser_client, "withdraw_access", ada, superuser_client.user)
    assert "still see every owner" in get_flash_messages(response)


def test_login_page_gives_the_whole_recovery_command(client, db, monkeypatch):
    monkeypatch.setattr("sys.argv", ["/usr/bin/iris-truths", "serve"])
    assert "iris-truths changepassword admin" in get_page(client, "login")


def test_403_pages_explain_themselves(curator_client):
    response = curator_client.get(get_url("auth_user_changelist"))
    assert response.status_code == 403 and "You do not have permission for this" in response.text
    response = create_logged_in_client(curator_client.user, enforce_csrf_checks=True).post(get_url("pin"))
    assert response.status_code == 403 and "That page had expired" in response.text


def test_htmx_request_without_a_session_reloads_the_page(client, db):
    assert client.get(get_url("progress"), headers={"HX-Request": "true"})["HX-Refresh"] == "true"
