from io import StringIO

from django.core.management import call_command

from conflicts.models import Conflict
from memories.models import Memory, Message
from tests.factories import find_tables_containing
from truths.models import Revision, Truth


def run_demo():
    call_command("demo", stdout=(output := StringIO()))
    return output.getvalue()


def test_the_demo_distills_raw_conversations_and_is_idempotent(db):
    output = run_demo()
    truths = list(Truth.objects.active().values_list("content", flat=True))
    profile = " | ".join(truths).lower()
    for expected in (
        "vegetarian",
        "landscape architect",
        "penicillin",
        "cello",
        "dyslexi",
        "whippet",
        "bristol",
    ):
        assert expected in profile
    memories = " | ".join(Memory.objects.active().values_list("content", flat=True)).lower()
    for unexpected in ("leeds", "dentist and", "vineyard", "monaco", "favourite hobby"):
        assert unexpected not in profile + memories
    assert find_tables_containing("behind on the credit card") == []
    assert "skoda" in Conflict.objects.open().get().proposed_content.lower()
    assert output.endswith(" erase_owner demo --yes\n")
    assert all(truth in output for truth in truths)

    models = (Message, Memory, Truth, Revision, Conflict)
    row_counts = [model.objects.count() for model in models]
    assert "Lives in Bristol" in run_demo()
    assert [model.objects.count() for model in models] == row_counts
