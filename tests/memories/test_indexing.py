from io import StringIO

import pytest
from django.core.management import call_command

from curation.deletion import delete_memory
from curation.memories import edit_memory
from memories import indexing
from memories.indexing import EmbedderChangedError, filter_outdated, reembed
from memories.models import Memory
from retrieval.memories import search_memories
from retrieval.recall import recall
from tests.embedders import create_tiny_model
from tests.factories import PERSON, create_memory, create_truth, refetch, run_distillation


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("inference.regression.user_cache_path", lambda name: tmp_path)


def run_reembed():
    out = StringIO()
    call_command("reembed", stdout=out)
    return out.getvalue()


@pytest.mark.parametrize("size", [64, 384])
def test_changed_embedder_is_detected_and_reembed_fixes_it(ada, judge, settings, tmp_path, size):
    create_memory(ada, "I keep bees")
    delete_memory(create_memory(ada, "I play the oboe"), PERSON)
    create_truth(ada, "Lives in Tartu")
    recall(ada, "bees")
    settings.IRIS_EMBEDDING_MODEL = create_tiny_model(tmp_path, size)
    create_memory(ada, "My kayak is yellow")

    with pytest.raises(EmbedderChangedError, match="reembed"):
        recall(ada, "bees")
    assert "reembed" in run_distillation()["errors"][0] and not judge.calls

    assert "Embedded 3 texts" in run_reembed()
    assert [memory.content for memory in search_memories(ada, "bees")] == [
        "I keep bees",
        "My kayak is yellow",
    ]
    assert [truth.content for truth in recall(ada, "Tartu").truths] == ["Lives in Tartu"]
    assert not run_distillation()["failed"]
    assert "All is embedded" in run_reembed()


def test_reembed_resumes_after_an_interruption(ada, settings, tmp_path, monkeypatch):
    for number in range(5):
        create_memory(ada, f"Hive {number} is thriving")
    settings.IRIS_EMBEDDING_MODEL = create_tiny_model(tmp_path, 16)
    monkeypatch.setattr(indexing, "BATCH_SIZE", 2)

    assert next(reembed(Memory.objects.all(), ada.pk)) == 2
    assert "Embedded 3 texts" in run_reembed()
    assert not filter_outdated(Memory.objects.all()).exists()


def test_edit_during_reembed_is_not_overwritten(ada, settings, tmp_path, monkeypatch):
    memory, indexed = create_memory(ada, "I keep bees"), indexing.build_index_fields
    settings.IRIS_EMBEDDING_MODEL = create_tiny_model(tmp_path, 16)
    monkeypatch.setattr(
        indexing, "build_index_fields", lambda texts: edit_memory(memory, "I keep hens") and indexed(texts)
    )

    list(reembed(Memory.objects.all(), ada.pk))
    assert refetch(memory).content == "I keep hens"
