"""The speed of reading and writing knowledge bases."""

import gzip
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

lazy import networkx as nx
lazy import rdflib

import kbtools
from pipelines.benchmarks.timing import measure_seconds, report_command


def benchmark_dump(file: Path) -> None:
    """Convert a gzipped ConceptNet dump with a cold cache, compared with a Python loop; then query the result."""

    def read_with_python_loop() -> None:
        graph = nx.MultiDiGraph()
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            for line in lines:
                _, relation, head, tail, metadata = line.split("\t")
                if head.startswith("/c/en/") and tail.startswith("/c/en/"):
                    weight = json.loads(metadata)["weight"]
                    graph.add_edge(head.split("/")[3], tail.split("/")[3], key=relation, weight=weight)

    with TemporaryDirectory() as directory:
        kb_path = Path(directory, "kb.parquet")
        report = partial(report_command, cache_directory=directory)
        export_seconds = report("export", "export", file, "-o", kb_path)
        report("--help", "--help")
        report("stats", "stats", kb_path)
        search_arguments = ("extract-paths", kb_path, "--from", "person", "--to", "water")
        report("two hubs, 3 hops", *search_arguments)
        report("two hubs, 4 hops", *search_arguments, "--max-hops", 4)
        report("two hubs, all paths of 4 hops", *search_arguments, "--max-hops", 4, "--all")
        print(f"load: {measure_seconds(lambda: kbtools.load(kb_path), 3):.2f} s")
    baseline_seconds = measure_seconds(read_with_python_loop)
    print(f"a Python loop: {baseline_seconds:.1f} s, {baseline_seconds / export_seconds:.1f} times as long")


def benchmark_turtle(file: Path) -> None:
    """Write a loaded knowledge base as Turtle, compared with building and serializing an rdflib graph."""
    kb = kbtools.load(file)
    namespace = rdflib.Namespace("http://api.conceptnet.io/")
    triples = list(kb)

    def write_with_rdflib(path: Path) -> None:
        graph = rdflib.Graph()
        for head, relation, tail in triples:
            graph.add((namespace[f"c/en/{quote(head)}"], namespace[f"r/{relation}"], namespace[f"c/en/{quote(tail)}"]))
        graph.serialize(path)

    with TemporaryDirectory() as directory:
        path = Path(directory, "kb.ttl")
        command_seconds = report_command("the command, cold", "export", file, "-o", path, cache_directory=directory)
        save_seconds = measure_seconds(lambda: kbtools.save(kb, path), 3)
        baseline_seconds = measure_seconds(lambda: write_with_rdflib(path))
    print(f"save: {save_seconds:.2f} s; rdflib: {baseline_seconds:.1f} s")
    print(f"rdflib takes {baseline_seconds / save_seconds:.0f} times as long as save")
    print(f"rdflib takes {baseline_seconds / command_seconds:.1f} times as long as the command")
