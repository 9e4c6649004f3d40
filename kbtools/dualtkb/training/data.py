"""A recipe's data, and the batch for each step."""

import math
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random

from torch.utils.data import DataLoader

import kb_data
from kbtools.core.errors import require
from kbtools.core.files import read_numbered_lines
from kbtools.dualtkb.examples import ExampleBuilder
from kbtools.dualtkb.losses import Batch
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.pairs import Pair, Passage, read_passages, read_sentence_pairs
from kbtools.dualtkb.sources import MAX_WINDOW_WORDS, Source
from kbtools.dualtkb.tokens import MAX_WORDS, Language, Tokens, tokenize_line, tokenize_path, tokenize_sentence
from kbtools.dualtkb.training.recipe import Direction, Recipe
from kbtools.dualtkb.training.replay import build_replay_pairs
from kbtools.dualtkb.training.sampler import BucketSampler
from kbtools.kb.io import load, read_rows
from kbtools.kb.rows import ReadOptions
from kbtools.language.names import Triple
lazy from kbtools.graph.sampling import sample_paths
lazy from kbtools.text.alignment import align

VALID_SHARE = 0.1
MAX_VALID_PAIRS = 500
MAX_PATHS_PER_TRIPLE = 20
REPLAY_PASSAGES_PER_STEP = 2
MAX_PASSAGE_WORDS = 2 * MAX_WINDOW_WORDS  # Leaves room for the wordings of input relations.


def _count_path_words(triples: Sequence[Triple]) -> int:
    return len(Source.from_tokens(tokenize_path(triples)))


class TrainingData:
    def __init__(self, recipe: Recipe) -> None:
        has_unpaired_data = recipe.kb and recipe.text
        require(recipe.pairs or recipe.passages or has_unpaired_data, "Training needs pairs, or kb with text.")
        require(has_unpaired_data or not recipe.weak, "Weak supervision needs kb and text.")
        self.recipe = recipe
        seed = recipe.seed
        self.text = BucketSampler[Tokens](f"{seed} text", recipe.small_batch_size, len, MAX_WORDS)
        self.paths = BucketSampler(f"{seed} paths", recipe.small_batch_size, _count_path_words, MAX_WORDS)
        self.text_to_path = BucketSampler[Pair](
            f"{seed} text to path", recipe.batch_size, lambda pair: len(tokenize_sentence(pair.sentence)), MAX_WORDS
        )
        self.path_to_text = BucketSampler[Pair](
            f"{seed} path to text", recipe.small_batch_size, lambda pair: _count_path_words(pair.triples), MAX_WORDS
        )
        self.passages = BucketSampler[Passage](
            f"{seed} passages", recipe.passage_batch_size, Passage.count_words, MAX_PASSAGE_WORDS
        )
        self.valid = read_sentence_pairs(recipe.valid, recipe.encoding) if recipe.valid else []

        datasets = [(read_sentence_pairs(item.file, recipe.encoding), item.repeat, item.to) for item in recipe.pairs]
        if aligned_pairs := self._add_unpaired_data(recipe):
            datasets.append((aligned_pairs, 1, "both"))
        random = Random(seed)
        user_pairs = []
        for pairs, repeat, direction in datasets:
            random.shuffle(pairs)
            valid_count = 0 if recipe.valid else min(MAX_VALID_PAIRS // len(datasets), int(VALID_SHARE * len(pairs)))
            self.valid += pairs[:valid_count]
            training_pairs = pairs[valid_count:]
            user_pairs += training_pairs
            if not (recipe.text or recipe.kb or recipe.init):
                self.text.add([tokenize_sentence(pair.sentence) for pair in training_pairs], repeat)
                self.paths.add([pair.triples for pair in training_pairs if pair.triples], repeat)
            if recipe.losses.sup:
                self._add_pairs(training_pairs[: round(recipe.supervision * len(training_pairs))], repeat, direction)
        for item in recipe.passages if recipe.losses.sup else ():
            self.passages.add(read_passages(item.file, recipe.encoding), item.repeat)
        supervised_steps = max(self.text_to_path.steps_per_epoch, self.passages.steps_per_epoch)
        self.steps_per_epoch = supervised_steps or self.text.steps_per_epoch
        self.user_pairs_by_target = {Language.PATH: list(self.text_to_path), Language.TEXT: list(self.path_to_text)}

        if recipe.init == "default" and recipe.rehearse and supervised_steps:
            replay = build_replay_pairs(user_pairs, self.text_to_path.examples_per_epoch, random)
            for pairs, count_per_epoch, direction in replay:
                self._add_pairs(pairs, min(1, count_per_epoch / len(pairs)), direction)
            if not recipe.passages:
                self.passages.batch_size = min(recipe.passage_batch_size, REPLAY_PASSAGES_PER_STEP)
            passages = read_passages(kb_data.PASSAGE_EXAMPLES)
            self.passages.add(passages, min(1, REPLAY_PASSAGES_PER_STEP * supervised_steps / len(passages)))

    def _add_unpaired_data(self, recipe: Recipe) -> list[Pair]:
        """Returns the pairs that weak supervision aligns, if the recipe asks for it."""
        lines = list(read_numbered_lines(Path(recipe.text), recipe.encoding).values()) if recipe.text else []
        self.text.add([tokens for line in lines for tokens in tokenize_line(line)])
        if not recipe.kb:
            return []
        kb = load(recipe.kb, encoding=recipe.encoding)
        held_out = [
            (triple.head, triple.tail)
            for file in recipe.hold_out
            for triple in read_rows(Path(file), ReadOptions(recipe.encoding)).triples()
        ]
        path_count = min(recipe.sampled_paths, MAX_PATHS_PER_TRIPLE * len(kb))
        paths = sample_paths(kb, path_count, max_hops=recipe.max_hops, seed=recipe.seed, hold_out=held_out)
        self.paths.add([path.triples for path in paths])
        alignments = align(kb, lines, hold_out=held_out) if recipe.weak else []
        return [Pair(lines[alignment.line - 1], [alignment.triple]) for alignment in alignments]

    def _add_pairs(self, pairs: list[Pair], repeat: float, direction: Direction) -> None:
        if direction != "text":
            self.text_to_path.add(pairs, repeat)
        if direction != "path":
            self.path_to_text.add([pair for pair in pairs if pair.triples], repeat)

    @property
    def has_supervision(self) -> bool:
        return any(sampler.examples_per_epoch for sampler in (self.text_to_path, self.path_to_text, self.passages))

    def iter_sequences(self) -> Iterator[Tokens]:
        """The text and paths from which a new model takes its vocabulary."""
        yield from self.text
        yield from map(tokenize_path, self.paths)
        for sentence, triples in (*self.text_to_path, *self.path_to_text):
            yield tokenize_sentence(sentence)
            yield tokenize_path(triples)

    def list_relations(self) -> list[str]:
        """The relations that the path decoder must have built in."""
        relations = {triple.relation for path in self.paths for triple in path}
        relations.update(triple.relation for pair in self.text_to_path for triple in pair.triples)
        for passage in self.passages:
            relations |= {triple.relation for triples in passage.triples for triple in triples} - {*passage.relations}
        return sorted(relations)

    def scale_batches(self, factor: int) -> None:
        for sampler in (self.text, self.paths, self.text_to_path, self.path_to_text, self.passages):
            sampler.batch_size *= factor
        self.steps_per_epoch = math.ceil(self.steps_per_epoch / factor)

    def get_batch(self, index: int, builder: ExampleBuilder) -> Batch:
        text = self.text.get_batch(index)
        paths = self.paths.get_batch(index)
        examples = {
            "sup_ab": list(map(builder.build_text_to_path, self.text_to_path.get_batch(index))),
            "sup_ba": list(map(builder.build_path_to_text, self.path_to_text.get_batch(index))),
            "sup_passages": list(map(builder.build_passage, self.passages.get_batch(index))),
        }
        if self.recipe.losses.rec:
            random = Random(f"{self.recipe.seed} masking {index}")
            examples["rec_aa"] = [builder.build_masked_text(tokens, random) for tokens in text]
            examples["rec_bb"] = [builder.build_masked_path(triples, random) for triples in paths]
        return Batch(examples, text, paths) if self.recipe.losses.bt else Batch(examples)

    def iter_batches(self, indices: range, network: Seq2Seq, worker_count: int) -> Iterator[Batch]:
        """Worker processes prepare batches ahead, since aligning targets to sources takes as long as a GPU step."""
        get_batch = partial(self.get_batch, builder=ExampleBuilder(network, self.recipe.masking_rate))
        if not worker_count or sys.platform != "linux":
            return map(get_batch, indices)
        loader: DataLoader[Batch] = DataLoader(
            indices,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=get_batch,
            num_workers=worker_count,
            multiprocessing_context="fork",
        )
        return iter(loader)
