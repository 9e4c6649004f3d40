"""Serialization of a model as one safetensors file, with its JSON metadata and its checksum as byte tensors."""

import json
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
import xxhash
from pydantic import BaseModel

from kbtools.completion import migration
from kbtools.completion.bi_encoder import BiEncoder
from kbtools.completion.classifier import TripleClassifier
from kbtools.completion.config import CompleterConfig
from kbtools.completion.entities import EntityTable, ProjectedEmbeddings
from kbtools.completion.features.extractor import ALL_FEATURE_NAMES
from kbtools.completion.graph_index import GraphIndex, canonicalize_kb, compute_kb_hash
from kbtools.completion.predictor import LinkPredictor
from kbtools.completion.reranker import Reranker
from kbtools.completion.training import CompletionModel
from kbtools.core.errors import InputError
from kbtools.embeddings.embedder import Embedder
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.descriptions import drop_description_triples
from kbtools.nn.device import DeviceName

FORMAT_VERSION = 2
FILE_NAME = "completer.safetensors"
METADATA_KEY = "about"  # The same in every version, so that any release can read `format_version`.
CHECKSUM_KEY = "checksum"
NEWER_FORMAT_MESSAGE = "was written by a newer kbtools. Upgrade to read it."


class _Metadata(BaseModel):
    format_version: int = FORMAT_VERSION
    config: CompleterConfig
    kb_hash: str
    entity_keys: list[str]
    extra_candidates: list[str]
    descriptions: dict[str, str]
    classifier: TripleClassifier


def serialize_model(model: CompletionModel) -> bytes:
    predictor = model.predictor
    entities = predictor.index.entities
    metadata = _Metadata(
        config=predictor.config,
        kb_hash=compute_kb_hash(predictor.index.kb),
        entity_keys=entities.keys,
        extra_candidates=list(model.extra_candidates),
        descriptions=dict(entities.descriptions),
        classifier=model.classifier,
    )
    tensors = _combine_networks(predictor.bi_encoder.model, predictor.reranker).state_dict() | {
        "vectors": torch.from_numpy(entities.vectors).half(),
        "projection": torch.from_numpy(entities.projection),
        METADATA_KEY: _to_byte_tensor(metadata.model_dump_json().encode()),
    }
    return safetensors.torch.save(tensors | {CHECKSUM_KEY: _to_byte_tensor(_compute_checksum(tensors))})


def deserialize_model(data: bytes, kb: KnowledgeBase, device: DeviceName, source: str) -> CompletionModel:
    """Return the model in `data`, on `kb`. Errors name `source`."""
    try:
        tensors, fields = _read_verified(data, source)
        if fields["format_version"] == 1:
            tensors = migration.migrate_tensors(tensors)
            fields = migration.migrate_metadata(fields, len(kb) - int(kb.generated.sum()))
        metadata = _Metadata.model_validate(fields)
        config = metadata.config
        if not set(config.features.names) <= set(ALL_FEATURE_NAMES):
            raise InputError(source, NEWER_FORMAT_MESSAGE)
        kb, train_kb = _match_training_triples(kb, metadata.kb_hash, source)
        vectors = tensors.pop("vectors").numpy()
        embeddings = ProjectedEmbeddings(metadata.entity_keys, vectors, tensors.pop("projection").numpy())
        edge_type_count = 2 * len(train_kb.relations)
        with torch.random.fork_rng(devices=[]):
            bi_encoder = BiEncoder(config.bi_encoder, edge_type_count, vectors.shape[1])
            reranker = Reranker(config.reranker, config.features.names, edge_type_count)
        _combine_networks(bi_encoder, reranker).eval().load_state_dict(tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(source, "the completer is damaged. Run fit-completer again.") from error
    extra_names = [*kb.nodes.names.to_pylist(), *metadata.extra_candidates]
    embedder = Embedder.shared(device, config.encoder)
    entities = EntityTable(train_kb, extra_names, metadata.descriptions, embedder, embeddings)
    predictor = LinkPredictor(config, GraphIndex(train_kb, entities), bi_encoder, reranker, device)
    return CompletionModel(predictor, metadata.classifier, metadata.extra_candidates)


def _read_verified(data: bytes, source: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Return the weights and the metadata. Raise ValueError if they are corrupt."""
    tensors = safetensors.torch.load(data)
    checksum = tensors.pop(CHECKSUM_KEY, None)
    if checksum is not None and checksum.numpy().tobytes() != _compute_checksum(tensors):
        raise ValueError("The checksum doesn't match.")
    fields = json.loads(tensors.pop(METADATA_KEY).numpy().tobytes())
    if fields["format_version"] > FORMAT_VERSION:
        raise InputError(source, NEWER_FORMAT_MESSAGE)
    # Only version 1 has no checksum, so only its gross corruption can be detected.
    if checksum is None and not (fields["format_version"] == 1 and all(t.isfinite().all() for t in tensors.values())):
        raise ValueError("The checksum is missing, or a weight is not finite.")
    return tensors, fields


def _match_training_triples(kb: KnowledgeBase, kb_hash: str, source: str) -> tuple[KnowledgeBase, KnowledgeBase]:
    """Return the form of `kb` that the model was fitted on, before and after canonicalization."""
    # The second form is that of a model that was fitted under version 1, even if it was saved again since.
    for prepare_kb in (drop_description_triples, migration.merge_case_variants):
        prepared_kb = prepare_kb(kb)
        if compute_kb_hash(train_kb := canonicalize_kb(prepared_kb)) == kb_hash:
            return prepared_kb, train_kb
    raise InputError(source, f"was fitted on other facts or weights than those of {kb.name}. Run fit-completer on it.")


def _combine_networks(bi_encoder: BiEncoder, reranker: Reranker) -> torch.nn.Module:
    return torch.nn.ModuleDict({"bi_encoder": bi_encoder, "reranker": reranker})


def _to_byte_tensor(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _compute_checksum(tensors: Mapping[str, torch.Tensor]) -> bytes:
    digest = xxhash.xxh3_128()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy())
    return digest.digest()
