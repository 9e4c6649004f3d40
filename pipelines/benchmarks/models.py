"""The throughput of translation and of filtering."""

from pathlib import Path

lazy import torch

import kbtools
from pipelines.benchmarks.timing import measure_seconds
lazy from pipelines.benchmarks.baseline import T5Baseline


def benchmark_translation(data: Path, sentences: int = 2000) -> None:
    """Sentences per second on the CPU, compared with t5-small generating 16 tokens in length-sorted batches."""
    lines = (data / "text/unseen.txt").read_text(encoding="utf-8").splitlines()[:sentences]
    model = kbtools.DualTKB.load(device="cpu")
    baseline_lines = lines[::4]
    baseline = T5Baseline(model.network.device, torch.float32)
    rate = len(lines) / measure_seconds(lambda: model.text_to_paths(lines), 2)
    baseline_rate = len(baseline_lines) / measure_seconds(lambda: baseline.translate(baseline_lines, 64), 2)
    print(f"text_to_paths: {rate:,.0f}/s; {baseline.description}: {baseline_rate:,.0f}/s")
    print(f"{rate / baseline_rate:.1f} times as fast")


def benchmark_filtering(data: Path, candidates: Path) -> None:
    """Candidates per second against ConceptNet-100K, with loaded models and warm caches."""
    kb = kbtools.load(data / "cn100k/train.txt")
    candidate_count = len(kbtools.augment_kb(kb, triples=candidates).decisions)
    seconds = measure_seconds(lambda: kbtools.augment_kb(kb, triples=candidates), 2)
    print(f"{candidate_count / seconds:,.0f} candidates/s")
