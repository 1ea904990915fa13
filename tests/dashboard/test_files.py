import html
import json
import re

from django.core.files.uploadedfile import SimpleUploadedFile

from curation.erasure import erase_owner
from distillation.tasks import run_pending_work_inline
from memories.models import Memory
from owners.models import Owner
from tests.dashboard_helpers import create_message, create_sample_data, get_page, get_url, post_form
from tests.factories import get_active_truths


def upload(client, content, **data):
    return post_form(client, "import", file=SimpleUploadedFile("file", content), **data).text


def download(client, owner, **query):
    return client.get(get_url("export", owner), query).getvalue()


def test_an_export_can_be_uploaded_again(superuser_client, sample_data, bob):
    create_sample_data(bob, "quokkas")
    export = download(superuser_client, sample_data.owner)
    assert b"quokkas" not in export + download(superuser_client, sample_data.owner, format="csv")
    erase_owner(sample_data.owner)
    assert "Imported" in upload(superuser_client, export)
    assert get_active_truths(Owner.objects.get(name="ada")) == ["Keeps two bees"]
    assert "Nothing new to import" in upload(superuser_client, export)


def get_form_defaults(client):
    form = client.get(get_url("import")).context["form"]
    return {name: form[name].value() or "" for name in ("owner", "default_owner")}


def test_default_form_imports_into_the_owner_named_by_the_file(superuser_client, sample_data, bob):
    export = download(superuser_client, sample_data.owner)
    erase_owner(sample_data.owner)
    upload(superuser_client, export, **get_form_defaults(superuser_client))
    assert get_active_truths(Owner.objects.get(name="ada")) == ["Keeps two bees"]
    assert not Memory.objects.filter(owner=bob).exists()


def test_default_form_imports_a_file_without_owner_into_the_selected_owner(superuser_client, bob):
    upload(superuser_client, b"I keep bees", **get_form_defaults(superuser_client))
    assert Memory.objects.get().owner == bob


def test_import_into_another_owner_requires_confirming_both_names(superuser_client, bob):
    line = json.dumps({"owner": "ada", "content": "I keep bees"}).encode()
    for reassign in ("", "on", "cy\tbob", "ada\tcy"):
        page = upload(superuser_client, line, owner="bob", reassign=reassign)
        assert "belongs to <b>ada</b>, but it would go to <b>bob</b>" in page
        assert not Memory.objects.exists()
    confirmation = html.unescape(re.search(r'name="reassign" value="(.*?)"', page)[1])
    upload(superuser_client, line, owner="bob", reassign=confirmation)
    assert Memory.objects.get().owner == bob


def test_a_check_writes_nothing(curator_client):
    assert "Would import 2 memories" in upload(
        curator_client, b"I keep bees\r\nI play oboe\r\n", owner="ada", dry_run=""
    )
    assert not Memory.objects.exists()


def test_the_form_answers_what_a_file_leaves_open(curator_client):
    upload(curator_client, b"content;date\nI keep bees;01/02/2024\n", owner="ada", dates="day-first")
    assert Memory.objects.get().stated_at.month == 2


def test_a_curators_file_cannot_name_another_owner(curator_client, ada, bob):
    line = json.dumps({"owner": "bob", "content": "I keep bees"}).encode()
    assert "This field is required" in upload(curator_client, line)
    assert "Nothing was imported" in upload(curator_client, line, owner="ada", default_owner="bob")
    upload(curator_client, line, owner="ada", reassign="bob\tada")
    assert Memory.objects.get().owner == ada


def test_a_bad_file_is_named_on_the_page_and_nothing_is_kept(curator_client):
    page = upload(
        curator_client, b'{"content": "I keep bees"}\n{"content": "x", "importance": 7}\n', owner="ada"
    )
    assert "Line 2" in page and "Nothing was imported" in page
    assert not Memory.objects.exists()


def test_too_large_an_upload_is_refused_unread_even_at_the_sign_in_page(client, db):
    file = SimpleUploadedFile("file", b"I keep bees")
    assert client.post(get_url("login"), {"file": file}, CONTENT_LENGTH=str(201_000_000)).status_code == 400


def test_several_files_are_imported_together(curator_client):
    files = [SimpleUploadedFile("a.txt", b"I keep bees"), SimpleUploadedFile("b.txt", b"I swim")]
    assert "Imported 2 memories" in post_form(curator_client, "import", file=files, owner="ada").text


def test_an_error_names_the_form_field_instead_of_the_flag(curator_client):
    page = upload(curator_client, b"content;date\nI keep bees;01/02/2024\n", owner="ada")
    assert "Set “Date order” to" in page and "--dates" not in page


def test_import_creates_and_selects_the_owner_then_distills_to_the_profile(superuser_client, bob, judge):
    judge.set_lasting("I keep bees", "Keeps bees")
    lines = (
        json.dumps({"content": "I keep bees", "conversation_id": name, "stated_at": f"2026-03-0{day}"})
        for day, name in enumerate("abc", 1)
    )
    content, data = "\n".join(lines).encode(), {"new_owner": "cy", "default_owner": "bob"}
    assert "for cy." in upload(superuser_client, content, dry_run="", **data)
    assert not Owner.objects.filter(name="cy").exists()

    assert "Building the profile of cy" in upload(superuser_client, content, **data)
    run_pending_work_inline()
    response = superuser_client.get(get_url("progress"), headers={"HX-Request": "true"})
    assert response["HX-Redirect"] == get_url("profile")
    assert "Keeps bees" in get_page(superuser_client, "profile")


def test_new_owner_must_be_new_and_excludes_a_chosen_owner(superuser_client, bob):
    assert "exists already" in upload(superuser_client, b"I keep bees", new_owner="bob")
    assert "not both" in upload(superuser_client, b"I keep bees", new_owner="cy", owner="bob")
    assert not Memory.objects.exists()


def test_curator_can_import_the_export_of_the_owner_they_erased_once(curator_client, sample_data, bob):
    export = download(curator_client, sample_data.owner)
    assert "Import a file" in post_form(curator_client, "erase_owner", sample_data.owner, name="ada").text
    assert "exists already" in upload(curator_client, export, new_owner="bob", reassign="ada\tbob")
    assert "Say whose" in upload(curator_client, export, default_owner="bob")
    upload(curator_client, export, new_owner="ada")
    assert "Keeps two bees" in get_page(curator_client, "profile")
    upload(curator_client, b"I swim", new_owner="cy")
    assert [owner.name for owner in Owner.objects.all()] == ["ada", "bob"]


def test_empty_pages_count_the_pending_messages(curator_client, ada):
    for text in ("I keep bees", "I swim"):
        create_message(ada, "c1", text)
    for page in ("index", "profile", "truths_truth_changelist", "memories_memory_changelist", "changes"):
        assert "<b>2 messages</b> are still waiting" in get_page(curator_client, page), page
