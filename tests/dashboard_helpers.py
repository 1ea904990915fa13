"""Request helpers for the admin, and sample data that populates every page."""

from types import SimpleNamespace

from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from conflicts.lifecycle import open_conflict
from dashboard.access import grant_access
from distillation.models import Run
from importexport.models import Import
from importexport.undo import SERIAL_MODELS
from memories.changes import supersede_memory
from memories.merges import merge_memories
from memories.models import Change, Memory, Message
from owners.changes import lock_owner
from owners.keys import create_key
from tests.factories import create_accesses, create_memory, create_truth, get_past_time
from truths import changes
from truths.changes import ChangeCause
from truths.models import Truth


def get_url(page, *rows):
    return reverse(f"admin:{page}", args=[getattr(row, "pk", row) for row in rows])


def create_logged_in_client(user, **options):
    client = Client(**options)
    client.force_login(user)
    client.user = user
    return client


def create_curator(owner):
    user = User(username=f"curator-{User.objects.count()}")
    grant_access(user, owner)
    return User.objects.get(pk=user.pk)


def get_page(client, page, *rows, **query):
    response = client.get(get_url(page, *rows), query, follow=True)
    assert response.status_code == 200
    return response.text


def post_form(client, page, *rows, **data):
    return client.post(get_url(page, *rows), data, follow=True)


def get_flash_messages(response):
    return " ".join(str(message) for message in response.context["messages"])


def create_conflict(truth, memory_content, proposal, explanation="They cannot both hold."):
    memory = create_memory(truth.owner, memory_content, 1, "challenge")
    with lock_owner(truth.owner_id):
        return open_conflict(truth, proposal, ChangeCause(evidence=[memory], explanation=explanation), "weak")


def create_revision(truth, memory_content, content, change=changes.replace_truth, explanation=""):
    memory = create_memory(truth.owner, memory_content, 2, "later")
    with lock_owner(truth.owner_id):
        change(truth, content, ChangeCause(evidence=[memory], explanation=explanation))
    return truth.revisions.last()


def create_message(owner, conversation, text, days_ago=1, **fields):
    return Message.objects.create(
        owner=owner, conversation=conversation, text=text, stated_at=get_past_time(days_ago), **fields
    )


def create_sample_data(owner, word):
    """Create a row of each model, with `word` in every field that stores user text."""
    parts = {"frequency": 24, "diversity": 12, "recency": 20, "generation": 0}
    truth = create_truth(owner, f"Keeps {word}", evidence=f"I keep {word}", score=56, score_parts=parts)
    revision = create_revision(
        truth, f"I keep two {word}", f"Keeps two {word}", changes.refine_truth, f"More on {word}"
    )
    conflict = create_conflict(truth, f"I sold my {word}", f"Sold their {word}", f"About {word}")
    memory = create_memory(owner, f"I like {word}", 5, f"chat {word}", quote=f"oh, {word}!", message=word)
    old, duplicate, other = (
        create_memory(owner, f"{start} {word}", 9) for start in ("I dislike", "I feed", "I do feed")
    )
    with lock_owner(owner.pk):
        supersede_memory(old, memory)
        merge_memories([duplicate, other])
    create_message(owner, "origin", f"Hello. I keep {word}", prompted_by=f"Any {word}?")
    for model in (Memory, Truth, Message):
        model.objects.filter(owner=owner).update(pending=0, due_at=None)
    return SimpleNamespace(
        owner=owner,
        truth=truth,
        revision=revision,
        conflict=conflict,
        memory=create_accesses(memory, 2),
        change=Change.objects.get(memory=old),
        key=create_key(owner, label=word)[0],
        import_record=Import.objects.create(
            owner=owner, id_ranges={model._meta.label: [0, 0] for model in SERIAL_MODELS}
        ),
        run=Run.objects.create(owner=owner, trigger="manual", judge="local", judge_calls=3, error=word),
    )


def list_page_urls(sample_data):
    """Return the URL of every page that responds to GET."""
    lists = ["truths_truth", "memories_memory", "conflicts_conflict", "distillation_run", "owners_owner"]
    return [
        *map(get_url, ["index", "changes", "try", "import", "owners_apikey_add", "owners_apikey_changelist"]),
        *(get_url(f"{name}_changelist") for name in lists),
        *map(get_url, ["profile", "conversations", "topic"]),
        get_url("conversation", sample_data.owner) + "?id=origin",
        *map(get_url, ["truths_truth_add", "memories_memory_add"]),
        *(get_url(page, sample_data.truth) for page in ("truths_truth_change", "erase_truth")),
        *(get_url(page, sample_data.memory) for page in ("memories_memory_change", "erase_memory")),
        *(get_url(page, sample_data.owner) for page in ("owners_owner_change", "erase_owner")),
        get_url("conflicts_conflict_change", sample_data.conflict),
        get_url("erase_conversation", sample_data.owner) + "?id=origin",
    ]
