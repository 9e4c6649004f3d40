"""Batches of similar length. A batch depends only on the seed and the step."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from random import Random

logger = logging.getLogger(__name__)
BATCHES_PER_BUCKET = 40


class BucketSampler[Example]:
    """Shuffles each epoch, sorts within buckets by length, and shuffles the batches."""

    def __init__(self, seed: str, batch_size: int, measure_length: Callable[[Example], int], max_length: int) -> None:
        self.seed = seed
        self.batch_size = batch_size
        self.measure_length = measure_length
        self.max_length = max_length
        self._datasets: list[tuple[list[tuple[int, Example]], int]] = []  # With how many examples an epoch draws.
        self._epoch = -1
        self._batches: list[list[Example]] = []

    def add(self, examples: Sequence[Example], repeat: float = 1) -> None:
        measured = [(self.measure_length(example), example) for example in examples]
        dataset = [(length, example) for length, example in measured if length <= self.max_length]
        if len(dataset) < len(examples):
            logger.warning(f"Left out {len(examples) - len(dataset):,} examples of over {self.max_length} words.")
        if dataset:
            self._datasets.append((dataset, max(1, round(repeat * len(dataset)))))

    def __iter__(self) -> Iterator[Example]:
        return (example for dataset, _ in self._datasets for _, example in dataset)

    @property
    def examples_per_epoch(self) -> int:
        return sum(count for _, count in self._datasets)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.examples_per_epoch / self.batch_size)

    def get_batch(self, step: int) -> list[Example]:
        if not self._datasets:
            return []
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._batches = self._build_batches(Random(f"{self.seed} {epoch}"))
        return self._batches[index]

    def _build_batches(self, random: Random) -> list[list[Example]]:
        measured = []
        for dataset, count in self._datasets:
            measured += dataset * (count // len(dataset)) + random.sample(dataset, count % len(dataset))
        random.shuffle(measured)
        # A bucket is a small share of the data, or every batch would hold the same few kinds of sentence.
        bucket_size = self.batch_size * max(1, min(BATCHES_PER_BUCKET, self.steps_per_epoch // 8))
        examples = [
            example
            for start in range(0, len(measured), bucket_size)
            for _, example in sorted(measured[start : start + bucket_size], key=lambda item: item[0])
        ]
        batches = [examples[start : start + self.batch_size] for start in range(0, len(examples), self.batch_size)]
        random.shuffle(batches)
        return batches
