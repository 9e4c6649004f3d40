"""A GPU against two CPU cores and against t5-small: agreement of the results, then throughput."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import huggingface_hub.constants
import numpy as np
import torch

import kb_data
import kbtools
from kbtools.core.accounting import format_count
from kbtools.core.errors import KBToolsError
from kbtools.dualtkb.network import Architecture
from kbtools.dualtkb.pairs import read_sentence_pairs
from kbtools.dualtkb.training import loop
from kbtools.dualtkb.training.data import TrainingData
from kbtools.dualtkb.training.distributed import ProcessGroup
from kbtools.dualtkb.training.recipe import Recipe
from kbtools.dualtkb.training.trainer import Trainer
from kbtools.nn.device import CPU, DeviceName, has_bf16, resolve_device
from pipelines.benchmarks.baseline import OUTPUT_LENGTH, T5Baseline
from pipelines.benchmarks.timing import measure_seconds

CPU_THREAD_COUNT = 2
GPU_INPUT_COUNT = 8192
CPU_INPUT_COUNT = 256
GPU_STEP_COUNT = 40
CPU_STEP_COUNT = 4
BASELINE_BATCH_SIZES = (256, 1024, 4096, 8192)
MIN_AGREEMENT = 0.9  # In bf16, a triple near a threshold may fall on its other side.
MAX_LOGIT_DIFFERENCE = 0.5
AGREEMENT_FAILED = "FAILED"


class Row(NamedTuple):
    job: str
    result: str
    reference: str = ""
    comparison: str = ""


def _compare_rates(job: str, rate: float, reference_rate: float, reference: str = "") -> Row:
    reference = reference or f"the CPU with {format_count(torch.get_num_threads(), 'thread')}"
    return Row(job, f"{rate:,.0f}", f"{reference_rate:,.0f}, {reference}", f"{rate / reference_rate:.1f}×")


def _compare_results(job: str, results: set[object], cpu_results: set[object]) -> Row:
    agreement = len(results & cpu_results) / max(1, len(results | cpu_results))
    verdict = "passed" if agreement >= MIN_AGREEMENT else AGREEMENT_FAILED
    return Row(f"{job}, equal to the CPU's", f"{agreement:.1%}", f"at least {MIN_AGREEMENT:.0%}", verdict)


@dataclass
class GpuBenchmark:
    device: DeviceName
    model_directory: Path | None
    scale: float

    @cached_property
    def examples(self) -> list[kbtools.Pair]:
        files = (kb_data.READING_EXAMPLES, kb_data.WRITING_EXAMPLES, kb_data.PLAIN_EXAMPLES)
        pairs = list({pair.sentence: pair for file in files for pair in read_sentence_pairs(file)}.values())
        return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]

    @cached_property
    def models(self) -> dict[DeviceName, kbtools.DualTKB]:
        return {device: kbtools.DualTKB.load(self.model_directory, device=device) for device in self.devices}

    @property
    def devices(self) -> tuple[DeviceName, DeviceName]:
        return self.device, "cpu"

    def get_sentences(self, count: int) -> list[str]:
        """They are distinct, since a model translates equal inputs once."""
        return [pair.sentence for pair in self.examples[: self.scale_count(count)]]

    def get_triples(self, count: int) -> list[kbtools.Triple]:
        triples = dict.fromkeys(chain.from_iterable(pair.triples for pair in self.examples))
        return list(islice(triples, self.scale_count(count)))

    def scale_count(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def measure_rates[T](
        self, run: Callable[[DeviceName, Sequence[T]], object], get_inputs: Callable[[int], Sequence[T]]
    ) -> Iterator[float]:
        """Inputs per second on the device and on the CPU. The faster of two runs excludes loading and warm-up."""
        for device in self.devices:
            inputs = get_inputs(CPU_INPUT_COUNT if device == "cpu" else GPU_INPUT_COUNT)
            yield len(inputs) / measure_seconds(partial(run, device, inputs), 2)

    def check_translation(self) -> Iterator[Row]:
        sentences = self.get_sentences(CPU_INPUT_COUNT)
        results, cpu_results = (set[object](self.models[device].text_to_graph(sentences)) for device in self.devices)
        yield _compare_results("extracted triples", results, cpu_results)
        triples = self.get_triples(CPU_INPUT_COUNT)
        results, cpu_results = (set[object](self.models[device].paths_to_text(triples)) for device in self.devices)
        yield _compare_results("generated sentences", results, cpu_results)

    def check_judging(self) -> Iterator[Row]:
        triples = self.get_triples(CPU_INPUT_COUNT)
        logits, cpu_logits = (kbtools.Judge.load(device).truth(triples) for device in self.devices)
        difference = np.abs(logits - cpu_logits).max()
        verdict = "passed" if difference <= MAX_LOGIT_DIFFERENCE else AGREEMENT_FAILED
        yield Row("judge's logits, largest difference", f"{difference:.2f}", f"at most {MAX_LOGIT_DIFFERENCE}", verdict)

    def time_translation(self) -> Iterator[Row]:
        rate, cpu_rate = self.measure_rates(
            lambda device, lines: self.models[device].text_to_paths(lines), self.get_sentences
        )
        yield _compare_rates("`text_to_paths`, sentences/s", rate, cpu_rate)

        device = resolve_device(self.device)
        baseline = T5Baseline(device, torch.bfloat16 if has_bf16(device) else torch.float32)
        sentences = self.get_sentences(GPU_INPUT_COUNT)
        seconds, batch_size = min(
            (measure_seconds(partial(baseline.translate, sentences, batch_size), 2), batch_size)
            for batch_size in {min(size, len(sentences)) for size in BASELINE_BATCH_SIZES}
        )
        settings = f"{OUTPUT_LENGTH} output tokens, {str(baseline.model.dtype).removeprefix('torch.')}"
        reference = f"{baseline.description} on the same device: {settings}, best batch size {batch_size}"
        yield _compare_rates("`text_to_paths`, sentences/s", rate, len(sentences) / seconds, reference)

    def time_generation(self) -> Iterator[Row]:
        rate, cpu_rate = self.measure_rates(
            lambda device, triples: self.models[device].paths_to_text(triples), self.get_triples
        )
        yield _compare_rates("`paths_to_text`, triples/s", rate, cpu_rate)

    def time_judging(self) -> Iterator[Row]:
        rate, cpu_rate = self.measure_rates(
            lambda device, triples: kbtools.Judge.load(device).truth(triples), self.get_triples
        )
        yield _compare_rates("`Judge.truth`, triples/s", rate, cpu_rate)

    def time_default_training(self) -> Iterator[Row]:
        yield self._time_training("the default recipe", Architecture())

    def time_model_training(self) -> Iterator[Row]:
        architecture = self.models["cpu"].network.architecture
        if replace(architecture, words=Architecture.words) != Architecture():
            yield self._time_training("the model's architecture", architecture)

    def _time_training(self, description: str, architecture: Architecture) -> Row:
        recipe = Recipe.read(pairs=kb_data.READING_EXAMPLES, model=architecture)
        rate = _measure_training_rate(recipe, resolve_device(self.device), self.scale_count(GPU_STEP_COUNT))
        cpu_rate = _measure_training_rate(recipe, CPU, self.scale_count(CPU_STEP_COUNT))
        return _compare_rates(f"training {description}, sequences/s", rate, cpu_rate)

    def time_augmentation(self) -> Iterator[Row]:
        kb = kbtools.load("sample")

        def augment(device: DeviceName, sentences: Sequence[str]) -> set[object]:
            return set(kbtools.augment_kb(kb, text=sentences, model=self.models[device], device=device).kb - kb)

        results, cpu_results = (augment(device, self.get_sentences(CPU_INPUT_COUNT)) for device in self.devices)
        yield _compare_results("facts that `augment_kb` adds", results, cpu_results)
        rate, cpu_rate = self.measure_rates(augment, self.get_sentences)
        yield _compare_rates("`augment_kb`, sentences/s", rate, cpu_rate)


def _measure_training_rate(recipe: Recipe, device: torch.device, step_count: int) -> float:
    """Sequences per second after a warm-up, with the batches and workers that a large data set gets on `device`."""
    data = TrainingData(recipe)
    data.scale_batches(loop.MAX_BATCH_SCALE if device.type == "cuda" else 1)
    network = loop.build_initial_model(recipe, data).network.to(device)
    trainer = Trainer(network, recipe, ProcessGroup(device))
    warmup_count = 1 + step_count // 8
    batches = data.iter_batches(range(warmup_count + step_count), network, loop.choose_worker_count(device))
    sequence_count = 0
    start_time = 0.0
    for index, batch in enumerate(batches):
        losses = trainer.train_step(batch, index, lr_factor=0.1)
        if index >= warmup_count:
            sequence_count += sum(batch.count_examples().values())
        if index in (warmup_count - 1, warmup_count + step_count - 1):
            assert torch.stack(list(losses.values())).isfinite().all(), losses  # Also waits for the device.
        if index < warmup_count:
            start_time = time.perf_counter()
    return sequence_count / (time.perf_counter() - start_time)


def benchmark_gpu(model: Path | None = None, only: str = "", scale: float = 1.0, allow_cpu: bool = False) -> None:
    """Check a GPU's results against the CPU's, time it, and print a Markdown table. No network is used.

    A job whose pretrained model or library is absent is listed as not run. --only selects jobs by a part of their name.
    --scale multiplies the input sizes, and --allow-cpu lets the CPU take the GPU's part, to test the benchmark itself.
    """
    huggingface_hub.constants.HF_HUB_OFFLINE = True
    torch.set_num_threads(min(CPU_THREAD_COUNT, torch.get_num_threads()))
    device = resolve_device("auto" if allow_cpu else "cuda")
    benchmark = GpuBenchmark("cuda" if device.type == "cuda" else "cpu", model, scale)
    jobs = [
        benchmark.check_translation,
        benchmark.check_judging,
        benchmark.time_translation,
        benchmark.time_default_training,
        benchmark.time_model_training,
        benchmark.time_judging,
        benchmark.time_generation,
        benchmark.time_augmentation,
    ]
    device_name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    print(f"| job | {device_name}, torch {torch.__version__} | reference | comparison |\n|---|---|---|---|", flush=True)
    start_time = time.perf_counter()
    has_failed = False
    for job in (job for job in jobs if only in job.__name__):
        try:
            for row in job():
                has_failed |= row.comparison == AGREEMENT_FAILED
                print(f"| {' | '.join(row)} |", flush=True)
        except (KBToolsError, ImportError) as error:
            print(f"| {job.__name__} | not run: {error} | | |", flush=True)
    print(f"\nThe benchmark took {time.perf_counter() - start_time:.0f} s.")
    if has_failed:
        raise SystemExit("The device's results differ from the CPU's.")
