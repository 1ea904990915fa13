"""Model files: downloaded once from Hugging Face, then read from its cache with no network call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


class ModelUnavailable(Exception):
    """A model cannot be found locally, downloaded or loaded."""


def get_model_file(model: str, filename: str, revision: str | None = None) -> Path:
    """Return the path of `filename` in `model`, which is a hub name or a directory."""
    return get_first_model_file(model, [filename], revision)


def get_first_model_file(model: str, filenames: Sequence[str], revision: str | None = None) -> Path:
    """Return the first of `filenames` that `model` has, preferring any local file to a download."""
    for filename in filenames:
        if path := find_local_file(model, filename, revision):
            return path
    alternatives = " or ".join(filenames)
    if is_directory(model):
        raise ModelUnavailable(f"The model directory {model} has no {alternatives}.")
    for filename in filenames:
        if path := download_file(model, filename, revision):
            return path
    raise ModelUnavailable(
        f"Could not download {alternatives} of the model {model} from huggingface.co. "
        "Check the model's name and the network, then try again."
    )


def is_directory(model: str) -> bool:
    return Path(model).is_absolute() or Path(model).is_dir()


def find_local_file(model: str, filename: str, revision: str | None = None) -> Path | None:
    if is_directory(model):
        return path if (path := Path(model, filename)).is_file() else None

    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, filename, revision=revision)
    except ValueError:
        raise ModelUnavailable(f"{model!r} is neither a directory nor a valid hub model name.") from None
    return Path(cached) if isinstance(cached, str) else None


def download_file(model: str, filename: str, revision: str | None = None) -> Path | None:
    """Return None if the download fails. The hub client shows its progress on standard error."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, filename, revision=revision))
    except Exception:  # the client raises HTTP, file and validation errors with no common base class
        return None


def create_session(path: Path) -> Any:
    """Return a single-threaded ONNX Runtime session for the graph at `path`."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # requests and tasks are the unit of parallelism
    options.enable_cpu_mem_arena = False  # the arena is no faster, and never frees memory
    return onnxruntime.InferenceSession(path, options)
