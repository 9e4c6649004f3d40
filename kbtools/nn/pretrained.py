"""The files of a pretrained model, from a directory or from the Hugging Face hub.

A model that is in the hub's local cache is loaded without any request.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
lazy import huggingface_hub
lazy from huggingface_hub import constants as hub_constants
lazy from huggingface_hub.errors import HfHubHTTPError

from kbtools.core.errors import InputError, KBToolsError

CONFIG_FILE = "config.json"
TOKENIZER_FILE = "tokenizer.json"
WEIGHTS_FILE = "model.safetensors"
WEIGHT_PATTERNS = ("*.safetensors", "pytorch_model*.bin")
TOKENIZER_PATTERNS = (TOKENIZER_FILE, "vocab.*", "*.model")
MAX_TIMEOUT_SECONDS = 2**31 // 1000  # A longer one overflows poll() in the hub's HTTP client.
LFS_POINTER_PREFIX = b"version https://git-lfs"

# What BERT and its descendants call the parts of `layers.py`.
LAYER_NAMES = {
    r"embeddings\.word_embeddings": "embedding",
    r"embeddings\.position_embeddings": "position",
    r"embeddings\.LayerNorm": "norm",
    r"encoder\.layer": "layers",
    r"attention\.self": "attention",
    r"attention\.output\.dense": "attention.output",
    r"attention\.output\.LayerNorm": "attention.norm",
    r"intermediate\.dense": "feed_forward.expand",
    r"output\.dense": "feed_forward.contract",
    r"output\.LayerNorm": "feed_forward.norm",
}


class DownloadError(KBToolsError):
    def __init__(self, model: str, subject: str, cause: Exception) -> None:
        super().__init__(
            f'Can\'t download {subject} of the encoder "{model}" from huggingface.co ({_summarize(cause)}). Check the '
            f"name and the connection. Without one, put the model's files in $KBTOOLS_MODELS/{Path(model).name}."
        )


def _summarize(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


@contextmanager
def translate_load_errors(model: str) -> Iterator[None]:
    """For errors in the content of a model's files, for which transformers has no common class."""
    try:
        yield
    except KBToolsError, MemoryError:
        raise
    except Exception as error:
        directory = find_local_directory(model)
        if directory is None:
            raise DownloadError(model, "the weights or the tokenizer", error) from error
        for pattern in (*WEIGHT_PATTERNS, *TOKENIZER_PATTERNS):
            for file in sorted(directory.glob(pattern)):
                validate_not_lfs_pointer(file)
        problem = f"it lacks the entry {error}" if isinstance(error, KeyError) else _summarize(error)
        raise InputError(directory, f'can\'t be loaded as the encoder "{model}": {problem}.') from error


def find_model_directory(model: str) -> Path | None:
    """The directory that `model` names, or else the model's directory in `KBTOOLS_MODELS`."""
    if Path(model).is_dir():
        return Path(model)
    root = os.environ.get("KBTOOLS_MODELS")
    if root and (directory := Path(root, Path(model).name)).is_dir():
        return directory
    if Path(model).is_absolute() or model.startswith("."):
        raise InputError(model, "no such directory. Give an encoder's directory, or its name on huggingface.co.")
    return None


def find_local_directory(model: str) -> Path | None:
    """The model's own directory, or its directory in the hub's cache if that has weights and a tokenizer."""
    if directory := find_model_directory(model):
        return directory
    config_file = _find_cached_file(model, CONFIG_FILE)
    if config_file is None:
        return None
    directory = config_file.parent
    has_weights = any(any(directory.glob(pattern)) for pattern in WEIGHT_PATTERNS)
    has_tokenizer = any(any(directory.glob(pattern)) for pattern in TOKENIZER_PATTERNS)
    return directory if has_weights and has_tokenizer else None


def _find_cached_file(model: str, name: str) -> Path | None:
    cached = huggingface_hub.try_to_load_from_cache(model, name)
    return Path(cached) if isinstance(cached, str) else None


def find_model_file(model: str, name: str) -> Path | None:
    """One of the model's files, which is downloaded unless it is cached; None if the model has no such file."""
    if directory := find_model_directory(model):
        return validate_not_lfs_pointer(directory / name) if (directory / name).is_file() else None
    if cached := _find_cached_file(model, name):
        return cached
    # The environment variable of this name overrides any argument.
    hub_constants.HF_HUB_ETAG_TIMEOUT = min(hub_constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    try:
        # After a dropped connection or a timeout, this retries from the bytes that it has.
        return Path(huggingface_hub.hf_hub_download(model, name))
    except Exception as error:  # The errors of its HTTP and Xet clients share no narrower class.
        if _is_not_found(error):
            return None
        raise DownloadError(model, name, error) from error


def _is_not_found(error: BaseException | None) -> bool:
    """A mirror's 404 lacks the hub's error code, and is only the cause of the error that is raised."""
    if isinstance(error, HfHubHTTPError):
        return error.response.status_code == HTTPStatus.NOT_FOUND
    return error is not None and _is_not_found(error.__cause__)


def has_model_file(model: str, name: str) -> bool:
    """The hub is asked only about a model that is not cached."""
    directory = find_local_directory(model)
    return (directory / name).is_file() if directory else find_model_file(model, name) is not None


def fetch_model_file(model: str, name: str) -> Path:
    if file := find_model_file(model, name):
        return file
    if directory := find_model_directory(model):
        raise InputError(directory, f"has no {name}.")
    raise DownloadError(model, name, FileNotFoundError("not found"))


def validate_not_lfs_pointer(file: Path) -> Path:
    with file.open("rb") as stream:
        if stream.read(len(LFS_POINTER_PREFIX)) == LFS_POINTER_PREFIX:
            raise InputError(file, "is a git-lfs pointer, not the file itself. Run git lfs pull in its repository.")
    return file


@contextmanager
def _report_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # tokenizers raises the base class.
        raise InputError(file, f"is damaged ({_summarize(error)}). Delete it and download it again.") from error


def read_model_json(file: Path) -> Any:
    with _report_damage(file):
        return json.loads(file.read_text(encoding="utf-8"))


def load_config(model: str) -> dict[str, Any]:
    return read_model_json(fetch_model_file(model, CONFIG_FILE))


def load_tokenizer(model: str) -> Tokenizer:
    file = fetch_model_file(model, TOKENIZER_FILE)
    with _report_damage(file):
        tokenizer = Tokenizer.from_file(str(file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def load_weights(model: str, renaming: dict[str, str], name: str = WEIGHTS_FILE) -> dict[str, Tensor]:
    """The tensors in 32 bits. `renaming` maps regular expressions to their replacements in the tensors' names."""
    file = fetch_model_file(model, name)
    with _report_damage(file):
        tensors = load_file(file)
    weights = {}
    for key, tensor in tensors.items():
        for pattern, replacement in renaming.items():
            key = re.sub(pattern, replacement, key)
        weights[key] = tensor.float()
    return weights
