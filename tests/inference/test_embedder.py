import json

import numpy as np
import pytest

from inference.embedder import DEFAULT_MODEL, Embedder, get_model_id, load_embedder
from inference.hub import ModelUnavailable, download_file
from tests.embedders import create_tiny_model

TEXTS = ["I keep bees", "Beekeeping is my hobby", "The train to Leeds was late again this morning"]


def test_texts_become_unit_vectors_in_the_order_given():
    vectors = load_embedder()(TEXTS)

    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert vectors[0] @ vectors[1] > 0.5 > vectors[0] @ vectors[2]
    assert np.allclose(load_embedder()(TEXTS[::-1]), vectors[::-1], atol=0.02)
    assert load_embedder()([]).shape == (0, 384)


def test_truncation_keeps_the_end_of_a_long_text():
    pasted = "The committee noted the minutes of the last meeting. " * 500
    [bees, with_question, without] = load_embedder()(["bees", f"{pasted} How do I keep bees?", pasted])
    assert bees @ with_question > bees @ without + 0.05


@pytest.mark.parametrize("text", ["", "\0", "\ud800 half", "x" * 100_000], ids=len)
def test_malformed_text_is_embedded(text):
    assert np.isfinite(load_embedder()([text])).all()


def test_safetensors_checkpoint_matches_its_onnx_export():
    original = Embedder("sentence-transformers/all-MiniLM-L6-v2")
    assert (np.vecdot(original(TEXTS), load_embedder()(TEXTS)) > 0.97).all()


def test_cached_model_needs_no_network(monkeypatch):
    load_embedder()
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *a, **k: pytest.fail("hf_hub_download was called.")
    )
    assert Embedder(DEFAULT_MODEL).size == 384


def test_pooling_follows_the_models_config(tmp_path):
    directory = create_tiny_model(tmp_path, 16)
    averaged = Embedder(directory)(TEXTS)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    first_token = Embedder(directory)(TEXTS)

    assert averaged.shape == (3, 16) and not np.allclose(averaged[0], averaged[1])
    assert np.allclose(first_token[0], first_token[1])  # this model has no layer to mix the tokens


def test_model_id_changes_with_the_weights(tmp_path):
    first_id = get_model_id.__wrapped__(create_tiny_model(tmp_path, 16, seed=1))
    assert get_model_id.__wrapped__(create_tiny_model(tmp_path, 16, seed=2)) != first_id


def test_invalid_model_directory_raises_model_unavailable(tmp_path):
    with pytest.raises(ModelUnavailable, match=r"has no tokenizer\.json"):
        Embedder(str(tmp_path))
    create_tiny_model(tmp_path, 16)
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(ModelUnavailable, match="could not be loaded"):
        Embedder(str(tmp_path))


def test_failed_download_raises_model_unavailable(monkeypatch):
    def fail_download(*arguments, **options):
        raise OSError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail_download)
    assert download_file("nobody/nothing", "config.json") is None
    with pytest.raises(ModelUnavailable, match="Check the model's name and the network"):
        Embedder("nobody/nothing")
    with pytest.raises(ModelUnavailable, match="neither a directory nor"):
        Embedder("./no/such/directory")
