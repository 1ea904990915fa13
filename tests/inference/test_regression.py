import numpy as np
import pytest

from inference.embedder import DEFAULT_MODEL
from inference.regression import FITTED_DIRECTORY, get_regression_filename, load_or_fit_regression
from inference.situations import fit_kinds
from tests.embedders import create_tiny_model
from training.relevance import FIT_FUNCTIONS


def test_shipped_models_match_the_current_tables():
    expected = {get_regression_filename(fit_function, DEFAULT_MODEL) for fit_function in FIT_FUNCTIONS}
    assert {path.name for path in FITTED_DIRECTORY.iterdir()} == expected, "Run python -m training.relevance"


@pytest.mark.parametrize("fit_function", FIT_FUNCTIONS)
def test_any_embedder_can_be_fitted(fit_function, tmp_path):
    regression = fit_function(create_tiny_model(tmp_path, 16))
    assert np.isfinite(regression.predict(regression.centroid)).all()


def test_fit_is_cached_and_a_corrupt_cache_file_is_refitted(tmp_path, monkeypatch):
    monkeypatch.setattr("inference.regression.user_cache_path", lambda name: tmp_path / "cache")
    model = create_tiny_model(tmp_path, 16)
    first = load_or_fit_regression(fit_kinds, model)
    [file] = (tmp_path / "cache").iterdir()
    mtime = file.stat().st_mtime_ns

    assert (
        np.array_equal(load_or_fit_regression(fit_kinds, model).dual_coefficients, first.dual_coefficients)
        and file.stat().st_mtime_ns == mtime
    )
    file.write_bytes(file.read_bytes()[:1000])
    assert np.allclose(
        load_or_fit_regression(fit_kinds, model).dual_coefficients, first.dual_coefficients, atol=1e-2
    )
