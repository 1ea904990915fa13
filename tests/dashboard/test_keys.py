"""API keys created in the admin, and the forms that add a key or an owner."""

import pytest
from django.contrib.auth.models import Group, User
from django.test import Client

from dashboard.access import grant_access
from owners.keys import authenticate, create_key
from owners.models import ApiKey, Owner
from tests.dashboard_helpers import create_logged_in_client, get_page, post_form


def create_token(client, **data):
    return post_form(client, "owners_apikey_add", scope="manage", **data).context["token"]


def get_status_codes(token):
    """Return the status codes of a read, a write and an export with `token`."""
    client = Client(headers={"Authorization": f"Bearer {token}"})
    return {
        client.get("/api/v1/memories").status_code,
        client.post("/api/v1/tools/store_memory", {"content": "I keep bees"}, "application/json").status_code,
        client.get("/api/v1/export").status_code,
    }


def test_withdrawing_access_revokes_only_that_users_keys_to_that_owner(
    superuser_client, curator_client, ada, bob
):
    user = curator_client.user
    grant_access(user, bob)
    token = create_token(curator_client, owner="ada")
    other_tokens = [
        create_token(curator_client, owner="bob"),
        create_token(superuser_client, owner="ada"),
        create_key(ada)[1],
    ]
    assert get_status_codes(token) == {200}
    assert user.username in get_page(superuser_client, "owners_apikey_changelist")

    post_form(superuser_client, "withdraw_access", ada, user)
    assert get_status_codes(token) == {401}
    assert all(map(authenticate, other_tokens))

    grant_access(user, ada)
    assert authenticate(token) is None


@pytest.mark.parametrize(
    "remove_access",
    [
        lambda users: users.update(is_active=False),
        lambda users: users.update(is_staff=False),
        lambda users: users.get().owners.clear(),
        lambda users: users.delete(),
    ],
    ids=["deactivated", "not staff", "unlinked", "deleted"],
)
def test_key_ends_when_access_is_removed_outside_the_admin(remove_access, superuser_client, curator_client):
    token, username = create_token(curator_client, owner="ada"), curator_client.user.username
    remove_access(User.objects.filter(username=username))
    assert authenticate(token) is None
    assert username not in get_page(superuser_client, "owners_apikey_changelist")
    assert username in get_page(superuser_client, "owners_apikey_changelist", status="revoked")


def test_all_owners_key_ends_when_its_creator_is_no_longer_a_superuser(superuser_client, ada):
    token = create_token(superuser_client, all_owners="on")
    ada.users.add(superuser_client.user)
    assert authenticate(token, "ada").owner == ada
    User.objects.update(is_superuser=False)
    assert authenticate(token, "ada") is None


def test_reactivating_a_user_does_not_restore_their_key(superuser_client, ada):
    user = User.objects.create_superuser("second")
    token = create_token(create_logged_in_client(user), owner="ada")
    fields = {"username": "second", "is_staff": "on", "is_superuser": "on"}
    fields |= {"date_joined_0": "2026-01-01", "date_joined_1": "09:00"}
    post_form(superuser_client, "auth_user_change", user, **fields)
    post_form(superuser_client, "auth_user_change", user, **fields, is_active="on")
    assert User.objects.get(pk=user.pk).is_active
    assert authenticate(token) is None


def test_removing_a_permission_revokes_the_keys_that_require_it(superuser_client, curator_client, ada):
    manage_token = create_token(curator_client, owner="ada")
    _, tool_token = create_key(ada, creator=curator_client.user)
    group = Group.objects.get()
    remaining = list(group.permissions.exclude(codename="delete_owner").values_list("pk", flat=True))
    post_form(superuser_client, "auth_group_change", group, name=group.name, permissions=remaining)
    assert authenticate(manage_token) is None
    assert authenticate(tool_token)

    post_form(superuser_client, "auth_group_delete", group, post="yes")
    assert authenticate(tool_token) is None


def test_key_form_rejects_an_owner_together_with_all_owners(superuser_client, ada):
    response = post_form(superuser_client, "owners_apikey_add", scope="tool", owner="ada", all_owners="on")
    assert "Clear one of the two" in response.text
    assert not ApiKey.objects.exists()


def test_owner_form_rejects_an_existing_name(superuser_client, ada):
    response = post_form(superuser_client, "owners_owner_add", name=" ada ")
    assert not response.redirect_chain
    assert "already exists" in response.text
    assert Owner.objects.get() == ada


def test_the_new_key_page_has_each_client_configuration(curator_client):
    response = post_form(curator_client, "owners_apikey_add", scope="tool", owner="ada")

    page = response.content.decode()
    assert all(f"<summary>{client}</summary>" in page for client in ("Claude Code", "Cursor", "Open WebUI"))
    assert f"URL: http://testserver/mcp\nAuth: Bearer\nKey: {response.context['token']}" in page
