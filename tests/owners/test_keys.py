from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone

from owners.keys import authenticate, create_key
from owners.models import Owner
from tests.factories import create_memory, find_tables_containing, refetch


def run_command(*arguments):
    output = StringIO()
    call_command(*arguments, stdout=output)
    return output.getvalue()


def test_create_api_key_creates_the_owner_and_does_not_store_the_token(db):
    [token] = run_command("create_api_key", "--owner", "ada").splitlines()
    grant = authenticate(token)
    assert (grant.owner, grant.scope) == (Owner.objects.get(name="ada"), "tool")
    assert find_tables_containing(token[-30:]) == []
    assert authenticate(f"{token[:-1]}{'1' if token[-1] == '0' else '0'}") is None


def test_owner_name_applies_only_to_an_all_owners_key(ada, bob):
    token = run_command("create_api_key", "--all-owners", "--manage").strip()
    assert [authenticate(token, name).owner for name in ("bob", "cy", "")] == [bob, None, None]
    assert authenticate(create_key(ada)[1], "bob").owner == ada


def test_authenticate_loads_the_current_owner_version(ada):
    _, token = create_key(ada)
    create_memory(ada, "I keep bees")
    assert authenticate(token).owner.version == refetch(ada).version > 0


def test_last_used_at_is_updated_once_per_minute(ada):
    key, token = create_key(ada)
    start = timezone.now()
    for seconds, expected_seconds in [(0, 0), (59, 0), (61, 61)]:
        with time_machine.travel(start + timedelta(seconds=seconds), tick=False):
            authenticate(token)
        assert refetch(key).last_used_at == start + timedelta(seconds=expected_seconds)


def test_keys_are_listed_and_revoked_by_prefix(ada, bob):
    key, token = create_key(ada, label="laptop")
    _, other_token = create_key(bob)
    assert run_command("list_api_keys", "--owner", "ada") == f"{key.prefix}\ttool\tada\tnever\tlaptop\t\n"
    with pytest.raises(CommandError, match="No key"):
        run_command("revoke_api_key", "iris_")
    run_command("revoke_api_key", key.prefix)
    assert authenticate(token) is None
    assert authenticate(other_token)
    assert key.prefix not in run_command("list_api_keys")
