"""A model's directory: settings and vocabulary as JSON, and the trainable tensors as safetensors.

The layers of a DeBERTa encoder are stored as 8-bit differences from the base model, and all else in 16 bits.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from kbtools.core.errors import InputError
from kbtools.core.files import parse_json, read_bytes, read_text
from kbtools.core.output import create_atomic_directory
from kbtools.core.replacement import recover_directory
from kbtools.dualtkb.calibration import Calibration
from kbtools.dualtkb.network import Architecture, Seq2Seq
from kbtools.nn.deberta import DEBERTA, Deberta, load_deberta
from kbtools.nn.serialization import (
    compute_checksum,
    hash_tensors,
    load_trainable_parameters,
    select_frozen_tensors,
    validate_base_hash,
    validate_checksum,
)

FORMAT_VERSION = 2
VERSION_1_THRESHOLD = 0.6
SCALE_SUFFIX = ".scale"


class SerializedModel(NamedTuple):
    metadata: dict[str, Any]
    tensors: bytes

    @classmethod
    def from_network(cls, network: Seq2Seq, calibration: Calibration, *, exact: bool = False) -> SerializedModel:
        """`exact` keeps 32 bits, since quantizing a loaded model again changes its scores slightly."""
        tensors = {name: tensor.detach().cpu() for name, tensor in network.get_trainable_parameters().items()}
        stored = {name: tensor if exact else tensor.half() for name, tensor in tensors.items()}
        base_tensors = select_frozen_tensors(network.encoder)
        if isinstance(network.encoder, Deberta) and not exact:
            for name, base in load_deberta(DEBERTA)[0].named_parameters("encoder"):
                if name in tensors and base.ndim == 2:
                    stored[name], stored[name + SCALE_SUFFIX] = _quantize_rows(tensors[name] - base.detach())
                    base_tensors.append(base)
        data = safetensors.torch.save(stored)
        metadata = {
            "format_version": FORMAT_VERSION,
            "checksum": compute_checksum(data),
            "base_hash": hash_tensors(base_tensors),
            "architecture": asdict(network.architecture),
            "calibration": asdict(calibration),
            "relations": network.vocabulary.relations,
            "words": network.vocabulary.words,
        }
        return cls(metadata, data)

    @classmethod
    def read(cls, directory: Path) -> SerializedModel:
        recover_directory(directory)
        if not (file := directory / "model.json").is_file():
            raise InputError(directory, "holds no model.json. Give the directory that kbtools train wrote.")
        return cls(parse_json(read_text(file), file), read_bytes(directory / "model.safetensors"))

    def write(self, directory: Path) -> None:
        with create_atomic_directory(directory, force=True, last="model.json") as temp_directory:
            (temp_directory / "model.safetensors").write_bytes(self.tensors)
            (temp_directory / "model.json").write_bytes(json.dumps(self.metadata).encode())

    def restore(self, directory: Path) -> tuple[Seq2Seq, Calibration]:
        """`directory` is for error messages."""
        try:
            if self.metadata["format_version"] > FORMAT_VERSION:
                raise InputError(directory, "was written by a newer kbtools. Upgrade to read it.")
            metadata = _migrate_version_1(self.metadata) if self.metadata["format_version"] == 1 else self.metadata
            validate_checksum(self.tensors, metadata["checksum"], directory / "model.safetensors")
            # Building a network draws initial weights, which must not advance the caller's generator.
            with torch.random.fork_rng(devices=[]):
                network = Seq2Seq(Architecture(**metadata["architecture"]), metadata["relations"], metadata["words"])
            tensors = safetensors.torch.load(self.tensors)
            parameters = network.get_trainable_parameters()
            bases = {name: base for name, base in parameters.items() if name + SCALE_SUFFIX in tensors}
            base_tensors = [*select_frozen_tensors(network.encoder), *bases.values()]
            validate_base_hash(base_tensors, metadata["base_hash"], network.architecture.encoder, directory)
            load_trainable_parameters(network, tensors | _add_deltas(bases, tensors))
            return network, Calibration(**metadata["calibration"])
        except (KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
            raise InputError(directory, f"the model is damaged: {error}.") from error


def _migrate_version_1(metadata: dict[str, Any]) -> dict[str, Any]:
    calibration = {
        "coefficients": {"log_odds": metadata["calibration"]["slope"]},
        "intercept": metadata["calibration"]["intercept"],
        "threshold": VERSION_1_THRESHOLD,
    }
    return {"checksum": None, "base_hash": None} | metadata | {"calibration": calibration}


def _quantize_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    scales = matrix.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
    return (matrix / scales).round().to(torch.int8), scales


def _add_deltas(bases: Mapping[str, Tensor], tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: base.detach() + tensors[name] * tensors[name + SCALE_SUFFIX] for name, base in bases.items()}
