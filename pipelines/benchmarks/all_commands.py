"""Every command and API call, at three sizes, cold and warm."""

import re
import shlex
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pipelines.benchmarks.inputs import write_inputs
from pipelines.benchmarks.timing import ProcessStats, measure_process

SCALE_BY_SIZE = {"small": 0.01, "usual": 1, "ten_times": 10}
COMMANDS = {
    "stats": "stats kb.tsv",
    "export parquet": "export kb.tsv -o out.parquet",
    "export ttl": "export kb.tsv -o out.ttl",
    "export jsonl": "export kb.tsv -o out.jsonl",
    "query": "query kb.tsv 'SELECT ?x WHERE { ?x r:IsA c:animal }'",
    "paths: pairs": "extract-paths graph.tsv --pairs pairs.tsv -o out.jsonl",
    "paths: semantic": "extract-paths graph.tsv --pairs pairs.tsv --rank semantic -o out.jsonl",
    "paths: text": "extract-paths graph.tsv --text text.txt -o out.jsonl",
    "paths: questions": "extract-paths graph.tsv --questions questions.jsonl -o out.jsonl",
    "paths: sample": "extract-paths graph.tsv --sample {walks} -o out.parquet",
    "align": "align graph.tsv long_text.txt -o out.tsv",
    "translate to path": "translate text.txt --to path -o out.tsv",
    "translate to text": "translate triples.tsv --to text -o out.tsv",
    "train": "train --pairs sentence_pairs.tsv --init default --steps {steps} -o out",
    "evaluate translation": "evaluate translation sentence_pairs.tsv",
    "fit-completer": "fit-completer small_kb.tsv --quick -o out",
    "complete": "complete train_kb.tsv --queries queries.tsv --completer ../completer -o out.tsv",
    "evaluate completion": "evaluate completion train_kb.tsv labelled.txt --completer ../completer",
    "evaluate classification": "evaluate classification train_kb.tsv labelled.txt --completer ../completer",
    "augment-kb: text": "augment-kb train_kb.tsv --text text.txt -o out",
    "augment-kb: triples": "augment-kb train_kb.tsv --triples triples.tsv -o out",
    "audit": "audit small_kb.tsv -o out.tsv",
    "audit: quick": "audit small_kb.tsv --quick -o out.tsv",
}
# These are slow and gain little from a warm cache, so they run once.
SINGLE_RUN_PREFIXES = ("train", "translate", "evaluate", "fit", "complete")

# The API functions that no command calls, as (setup, call, baseline call).
GRAPH_SETUP = "graph = networkx.DiGraph([(head, tail) for head, _, tail in kb])"
PATHS_SETUP = "paths = kbtools.sample_paths(kb, len(kb) // 10)"
CALLS = {
    "load": ("", "kbtools.load('kb.tsv')", "networkx.from_pandas_edgelist(read_frame(), 'head', 'tail', 'relation')"),
    "to_pandas": ("", "kb.to_pandas()", ""),
    "from_pandas": ("frame = read_frame()", "kbtools.KnowledgeBase.from_pandas(frame)", ""),
    "to_networkx": ("", "kb.to_networkx()", ""),
    "to_rdflib": ("", "kb.to_rdflib()", ""),
    "find_paths": ("", "kbtools.find_paths(kb, *kb[0][::2])", ""),
    "score_paths": (f"{PATHS_SETUP}; paths = list(paths)", "kbtools.score_paths(kb, paths)", ""),
    "relation_sequences": (PATHS_SETUP, "kbtools.relation_sequences(paths)", ""),
    "neighbours": ("", "kbtools.neighbours(kb, kb[0].tail)", ""),
    "subgraph": ("", "kbtools.subgraph(kb, [kb[0].tail], 2)", ""),
    "degrees": (GRAPH_SETUP, "kbtools.degrees(kb)", "sorted(graph.degree, key=lambda item: -item[1])"),
    "components": (GRAPH_SETUP, "kbtools.components(kb)", "list(networkx.weakly_connected_components(graph))"),
    "pagerank": (GRAPH_SETUP, "kbtools.pagerank(kb)", "networkx.pagerank(graph)"),
    "relation_stats": ("", "kbtools.relation_stats(kb)", ""),
    "ground": ("", "kbtools.ground(kb, 'Bees make honey in their hives.')", ""),
}
TIMING_SCRIPT = """
import timeit, kbtools, networkx, pandas
read_frame = lambda: pandas.read_csv('kb.tsv', sep='\\t', quoting=3, keep_default_na=False)
kb = kbtools.load('kb.tsv')
{0}
print(*timeit.repeat(lambda: {1}, number=1, repeat=2), *timeit.repeat(lambda: {2}, number=1, repeat=2)[1:])
"""


class Measurement(NamedTuple):
    cold_seconds: float | None
    warm_seconds: float
    peak_megabytes: float
    baseline_seconds: float | None = None


def benchmark_all_commands(data: Path, only: str = "") -> None:
    """Time each job that matches --only, and print TSV. `growth` compares ten times the usual input with the usual."""
    print("job", "size", "cold_s", "warm_s", "peak_mb", "peer_s", "growth", sep="\t")
    with TemporaryDirectory() as root:
        with ProcessPoolExecutor(1) as executor:  # A child process inherits the peak memory of its parent.
            for size, scale in SCALE_BY_SIZE.items():
                Path(root, size).mkdir()
                executor.submit(write_inputs, data, Path(root, size), scale).result()
        for job in filter(re.compile(only).search, [*COMMANDS, *CALLS]):
            measure_job = _measure_command if job in COMMANDS else _measure_call
            measurements = {}
            for size in SCALE_BY_SIZE:
                measurements[size] = measure_job(job, Path(root, size))
                _print_row(job, size, measurements[size], measurements["usual"] if size == "ten_times" else None)


def _print_row(job: str, size: str, measurement: Measurement, reference: Measurement | None) -> None:
    growth = ""
    if reference:
        time_ratio = measurement.warm_seconds / reference.warm_seconds
        memory_ratio = measurement.peak_megabytes / reference.peak_megabytes
        growth = f"{time_ratio:.1f}× time, {memory_ratio:.1f}× memory"
    times = (measurement.cold_seconds, measurement.warm_seconds, measurement.baseline_seconds)
    cold, warm, baseline = ("" if seconds is None else f"{seconds:.3g}" for seconds in times)
    print(job, size, cold, warm, round(measurement.peak_megabytes), baseline, growth, sep="\t", flush=True)


def _run_python(directory: Path, *arguments: str) -> ProcessStats:
    shutil.rmtree(directory / "out", ignore_errors=True)
    stats = measure_process(*arguments, cache_directory=directory / "cache", cwd=directory)
    if stats.has_failed:
        raise SystemExit(f"{shlex.join(arguments)}\n{stats.output}")
    return stats


def _measure_command(job: str, directory: Path) -> Measurement:
    scale = SCALE_BY_SIZE[directory.name]
    command = (
        COMMANDS[job].replace("{walks}", str(round(100_000 * scale))).replace("{steps}", str(round(1 + 9 * scale)))
    )
    if "../completer" in command and not (directory.parent / "completer").exists():
        _run_python(directory, "-m", "kbtools", "fit-completer", "train_kb.tsv", "--quick", "-o", "../completer")
    shutil.rmtree(directory / "cache", ignore_errors=True)
    first_run = _run_python(directory, "-m", "kbtools", *shlex.split(command))
    if job.startswith(SINGLE_RUN_PREFIXES):
        return Measurement(None, first_run.seconds, first_run.peak_megabytes)
    second_run = _run_python(directory, "-m", "kbtools", *shlex.split(command))
    return Measurement(first_run.seconds, second_run.seconds, max(first_run.peak_megabytes, second_run.peak_megabytes))


def _measure_call(job: str, directory: Path) -> Measurement:
    """The cold time is that of the first call, with its imports. The peak includes the setup and the baseline."""
    setup, call, baseline_call = CALLS[job]
    stats = _run_python(directory, "-c", TIMING_SCRIPT.format(setup, call, baseline_call or "0"))
    cold_seconds, warm_seconds, baseline_seconds = map(float, stats.output.split()[-3:])
    return Measurement(cold_seconds, warm_seconds, stats.peak_megabytes, baseline_seconds if baseline_call else None)
