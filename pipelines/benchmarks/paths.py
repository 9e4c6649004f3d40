"""The throughput of path search."""

import time
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

lazy import networkx as nx
lazy import pandas as pd
lazy import rustworkx

import kbtools
from pipelines.benchmarks.timing import measure_seconds

BASELINE_STRIDE = 20  # The baselines would take minutes on all pairs.


def benchmark_search(data: Path) -> None:
    """Pairs per CPU second, compared with rustworkx and networkx, whose graphs have no parallel edges."""
    kb = kbtools.load(data / "graph/conceptnet_en.tsv")
    frame = pd.read_csv(data / "questions/concept_pairs.tsv", sep="\t", keep_default_na=False)
    source_ids = kb.nodes.find(frame["source"].tolist()).tolist()
    target_ids = kb.nodes.find(frame["target"].tolist()).tolist()
    id_pairs = [pair for pair in zip(source_ids, target_ids, strict=True) if min(pair) >= 0 and pair[0] != pair[1]]
    name_pairs = [(kb.nodes[source], kb.nodes[target]) for source, target in id_pairs]
    baseline_pairs = id_pairs[::BASELINE_STRIDE]
    edges = list(zip(kb.head_ids.tolist(), kb.tail_ids.tolist(), strict=True))
    networkx_graph = nx.Graph(edges)
    rustworkx_graph = rustworkx.PyGraph(multigraph=False)
    rustworkx_graph.extend_from_edge_list(edges)

    def run_rustworkx() -> None:
        for source, target in baseline_pairs:
            rustworkx.all_simple_paths(rustworkx_graph, source, target, cutoff=4)  # `cutoff` counts nodes, not hops.

    def run_networkx() -> None:
        for source, target in baseline_pairs:
            with suppress(nx.NetworkXNoPath):
                paths = nx.shortest_simple_paths(networkx_graph, source, target)
                list(islice(takewhile(lambda path: len(path) <= 5, paths), 100))

    for job, max_hops, top_k, baseline_name, run_baseline in (
        ("all, 3 hops", 3, None, "rustworkx", run_rustworkx),
        ("top 100, 4 hops", 4, 100, "networkx", run_networkx),
    ):
        search = partial(kbtools.find_paths_batch, kb, name_pairs, max_hops=max_hops, top_k=top_k)
        rate = len(name_pairs) / measure_seconds(search, 3, time.process_time)
        baseline_rate = len(baseline_pairs) / measure_seconds(run_baseline, 1, time.process_time)
        print(f"{job}: {rate:,.0f} pairs/s; {baseline_name}: {baseline_rate:.1f}; {rate / baseline_rate:.0f} times")
