"""Storing only a model's trainable tensors, with a checksum of them and a hash of the base model's."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import xxhash
from torch import Tensor, nn

from kbtools.core.errors import InputError
from kbtools.nn.pretrained import LFS_POINTER_PREFIX, find_local_directory, validate_not_lfs_pointer


def compute_checksum(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def validate_checksum(data: bytes, expected: str | None, file: Path) -> None:
    """`data` is the content of `file`. Files of format version 1 may have no `expected` checksum."""
    if data.startswith(LFS_POINTER_PREFIX):
        validate_not_lfs_pointer(file)
    if expected not in (None, compute_checksum(data)):
        raise InputError(file, "is damaged: its checksum differs from model.json's.")


def select_frozen_tensors(encoder: nn.Module) -> list[Tensor]:
    return [tensor for tensor in encoder.parameters() if not tensor.requires_grad]


def hash_tensors(tensors: Iterable[Tensor]) -> str:
    """Independent of names and order, which a release of transformers may change."""
    digests = (xxhash.xxh3_128_digest(tensor.detach().cpu().contiguous().numpy().data) for tensor in tensors)
    return xxhash.xxh3_128_hexdigest(b"".join(sorted(digests)))


def validate_base_hash(tensors: Iterable[Tensor], expected: str | None, base_model: str, directory: Path) -> None:
    """`tensors` are those that the model in `directory` takes from `base_model`."""
    if expected is not None and expected != hash_tensors(tensors):
        problem = f'was trained on other weights of "{base_model}" than those in {find_local_directory(base_model)}'
        remedy = "Download them again if they are damaged, or put the original ones in $KBTOOLS_MODELS"
        raise InputError(directory, f"{problem}. {remedy}.")


def load_trainable_parameters(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Frozen tensors are not stored. Any other that is missing is a KeyError."""
    trained = {name: tensors[name] for name, tensor in module.named_parameters() if tensor.requires_grad}
    module.load_state_dict(trained, strict=False)
