"""Fit the tables in inference/data/ for the default embedder: `python -m training.relevance`."""

import shutil

from inference.embedder import DEFAULT_MODEL
from inference.impersonal import fit_impersonal
from inference.links import fit_links
from inference.regression import FITTED_DIRECTORY, get_regression_filename, serialize_regression
from inference.situations import fit_kinds, fit_messages

FIT_FUNCTIONS = [fit_messages, fit_kinds, fit_links, fit_impersonal]

if __name__ == "__main__":
    shutil.rmtree(FITTED_DIRECTORY, ignore_errors=True)
    FITTED_DIRECTORY.mkdir()
    for fit_function in FIT_FUNCTIONS:
        (FITTED_DIRECTORY / get_regression_filename(fit_function, DEFAULT_MODEL)).write_bytes(
            serialize_regression(fit_function(DEFAULT_MODEL))
        )
