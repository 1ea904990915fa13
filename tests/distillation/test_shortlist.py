from distillation.shortlist import SimilarityPool
from memories.indexing import build_index_fields
from memories.models import Memory
from tests.factories import create_memory


def test_a_refreshed_pool_reflects_additions_edits_and_removals(ada):
    subject, bees, hens = (
        create_memory(ada, text) for text in ("I live in Ghent", "I keep bees", "I keep hens")
    )
    pool = SimilarityPool().refresh(Memory.objects.active())
    assert pool.find_nearest(subject, 5, min_similarity=0.8) == []

    added = create_memory(ada, "I live in Ghent, Belgium")
    Memory.objects.filter(pk=bees.pk).update(**build_index_fields(["I live in central Ghent"])[0])
    Memory.objects.filter(pk=hens.pk).update(status="retired")
    nearest = pool.refresh(Memory.objects.active()).find_nearest(subject, 5, min_similarity=0.8)
    assert (set(nearest), len(pool.entries)) == ({added, bees}, 3)
