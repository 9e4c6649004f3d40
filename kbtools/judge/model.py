"""A cross-encoder that says whether a triple is true, whether a sentence's triple is worth keeping, and
whether two triples say the same."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

import kb_data
from kbtools.core.arrow import FloatArray
from kbtools.core.files import parse_json, read_bytes, read_text
from kbtools.kb.schema import Schema
from kbtools.language.names import Triple, normalize_node_name
from kbtools.nn.batching import batch_by_exact_length, run_batches
from kbtools.nn.deberta import DEBERTA, load_deberta
from kbtools.nn.device import (
    DeviceName,
    create_autocast_context,
    prepare_for_inference,
    resolve_device,
    scale_token_budget,
)
from kbtools.nn.serialization import (
    compute_checksum,
    hash_tensors,
    load_trainable_parameters,
    select_frozen_tensors,
    validate_base_hash,
    validate_checksum,
)

OPPOSITE, SAME, DIFFERENT, TRUE, WORTH = OUTPUTS = range(5)  # The first three are for a pair of triples.
FROZEN_LAYERS = 4
DROPOUT = 0.1
MAX_TOKENS = 128
TOKENS_PER_BATCH = 1024


def verbalize_item(item: Sequence[Triple | str], schema: Schema) -> list[str]:
    """Return one text segment for each triple or sentence of `item`."""
    return [
        part[:1].upper() + part[1:].rstrip(". ")
        if isinstance(part, str)
        else f"{normalize_node_name(part.head)} {schema.wording(part.relation)} {normalize_node_name(part.tail)}."
        for part in item
    ]


def encode_segments(tokenizer: Tokenizer, items: Sequence[Sequence[str]]) -> list[list[int]]:
    """Return the token ids of each item, which has one segment or two."""
    inputs = [tuple(segments) if len(segments) == 2 else segments[0] for segments in items]
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(inputs)]


class Judge(nn.Module):
    """Scores triples against everyday English common sense.

    >>> Judge.load().truth([Triple("bee", "CapableOf", "sting"), Triple("bee", "CapableOf", "bark")]) > 0
    array([ True, False])
    """

    # The relations for which it was trained on enough true and false examples.
    RELATIONS = frozenset(
        "AtLocation CapableOf Causes CausesDesire CreatedBy DefinedAs Desires HasA HasFirstSubevent "
        "HasLastSubevent HasPrerequisite HasProperty HasSubevent IsA MadeOf MotivatedByGoal NotCapableOf "
        "NotDesires NotHasA NotHasProperty NotIsA NotMadeOf PartOf ReceivesAction UsedFor".split()
    )

    def __init__(self, device: DeviceName = "cpu") -> None:
        super().__init__()
        self.device_name = device
        self.device = resolve_device(device)
        self.encoder, self.tokenizer = load_deberta(DEBERTA, DROPOUT)
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.encoder.freeze(FROZEN_LAYERS)
        size = self.encoder.hidden_size
        self.head = nn.Sequential(nn.Linear(size, size), nn.GELU(), nn.Linear(size, len(OUTPUTS)))

    @staticmethod
    @cache
    def load(device: DeviceName = "auto") -> Judge:
        """The shipped judge."""
        metadata_file = kb_data.JUDGE / "model.json"
        weights_file = kb_data.JUDGE / "model.safetensors"
        metadata = parse_json(read_text(metadata_file), metadata_file)
        data = read_bytes(weights_file)
        validate_checksum(data, metadata["checksum"], weights_file)
        with torch.random.fork_rng(devices=[]):
            judge = Judge(device)
        validate_base_hash(select_frozen_tensors(judge.encoder), metadata["base_hash"], DEBERTA, kb_data.JUDGE)
        load_trainable_parameters(judge, safetensors.torch.load(data))
        prepare_for_inference(judge.encoder, judge.device).cache_positions(MAX_TOKENS)
        return judge.to(judge.device).eval()

    def __reduce__(self) -> tuple[Callable[[DeviceName], Judge], tuple[DeviceName]]:
        """A cluster's workers load their own."""
        return Judge.load, (self.device_name,)

    def tokenize(self, items: Sequence[Sequence[Triple | str]], schema: Schema) -> list[list[int]]:
        """Each item is one triple, two triples to compare, or a sentence and its triple."""
        return encode_segments(self.tokenizer, [verbalize_item(item, schema) for item in items])

    def forward(self, token_ids: Tensor) -> Tensor:
        with create_autocast_context(token_ids.device):
            first_states = self.encoder.encode_first_tokens(token_ids)
        return self.head(first_states.float())

    @torch.inference_mode()
    def _compute_batch_logits(self, token_ids: list[list[int]]) -> FloatArray:
        return self(torch.tensor(token_ids, device=self.device)).cpu().numpy()

    def _compute_logits(self, items: Sequence[Sequence[Triple | str]], schema: Schema | None) -> FloatArray:
        token_ids = self.tokenize(items, schema or Schema())
        batches = batch_by_exact_length(token_ids, scale_token_budget(self.device, TOKENS_PER_BATCH))
        logits = run_batches(Judge._compute_batch_logits, self, token_ids, batches, "Judging")
        return np.array(logits).reshape(-1, len(OUTPUTS))

    def truth(self, triples: Sequence[Triple], schema: Schema | None = None) -> FloatArray:
        """The log-odds that each triple is true."""
        return self._compute_logits([[triple] for triple in triples], schema)[:, TRUE]

    def worth(self, readings: Sequence[tuple[str, Triple]], schema: Schema | None = None) -> FloatArray:
        """The log-odds that each sentence states its triple, and that the triple is general and informative."""
        return self._compute_logits(readings, schema)[:, WORTH]

    def compare(self, pairs: Sequence[tuple[Triple, Triple]], schema: Schema | None = None) -> FloatArray:
        """[pair, opposite/same/different] probabilities. The order within a pair doesn't matter."""
        logits = self._compute_logits([sorted(pair) for pair in pairs], schema)
        return torch.from_numpy(logits[:, :TRUE]).softmax(-1).numpy()


def write_judge_metadata(judge: Judge, directory: Path) -> None:
    """Record the checksum of the weights in `directory`, and the hash of the base model that `judge` was built on."""
    metadata = {
        "format_version": 1,
        "checksum": compute_checksum(read_bytes(directory / "model.safetensors")),
        "base_hash": hash_tensors(select_frozen_tensors(judge.encoder)),
    }
    (directory / "model.json").write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")
